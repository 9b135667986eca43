
// Only one page of rows is in the document, so their number hardly matters. The table is one
// stop for Tab, and the arrows move from cell to cell within it.
class Table {
  static PAGE = 100;

  constructor(onChoice, onOrder) {
    Object.assign(this, { onChoice, onOrder, node: document.querySelector("table") });
    byId("previous").onclick = () => this.choose((this.page - 1) * Table.PAGE, this.column);
    byId("next").onclick = () => this.choose((this.page + 1) * Table.PAGE, this.column);
    this.node.addEventListener("keydown", (event) => this.press(event));
    this.node.addEventListener("click", (event) => this.click(event.target.closest("td, th")));
    document.addEventListener("copy", (event) => this.copy(event));
    byId("scroller").addEventListener("scroll", () => this.hideCutColumns());
    new ResizeObserver(() => this.hideCutColumns()).observe(byId("scroller"));
  }

  // A column has a title and a value, and may have text, parts, style, hint and worstIsLeast.
  show(columns, items, order, wanted, wantedColumn) {
    Object.assign(this, { columns, order, sorted: items, page: null });
    const column = columns.find((each) => each.title === order.title);
    if (column) {
      const missing = (key) => key === null || key === undefined;
      const compare = (a, b) => (typeof a === "string" ? inNaturalOrder(a, b) : a - b);
      this.sorted = items.map((item) => [column.value(item), item])
        .sort(([a], [b]) => missing(a) - missing(b) || (missing(a) ? 0 : order.sign * compare(a, b)))
        .map(([, item]) => item);
    }
    const headings = document.createElement("tr");
    headings.append(...columns.map((each) => this.heading(each)));
    this.node.tHead.replaceChildren(headings);
    this.choose(Math.max(this.sorted.indexOf(wanted), 0), wantedColumn);
  }

  heading(column) {
    const cell = element("th", column.title, column.kind ?? "");
    if (column.title === this.order.title) cell.ariaSort = this.order.sign > 0 ? "ascending" : "descending";
    cell.scope = "col";
    return cell;
  }

  row(item) {
    const row = document.createElement("tr");
    for (const column of this.columns) {
      const cell = row.appendChild(element("td", "", `${column.kind ?? ""} ${column.style?.(item) ?? ""}`));
      cell.append(...column.parts?.(item) ?? [String((column.text ?? column.value)(item) ?? "")]);
      if (column.hint) cell.title = column.hint(item);
    }
    return row;
  }

  turnTo(page) {
    this.page = page;
    const start = page * Table.PAGE, total = this.sorted.length;
    const shown = this.sorted.slice(start, start + Table.PAGE);
    this.node.tBodies[0].replaceChildren(...shown.map((item) => this.row(item)));
    byId("position").textContent = total
      ? `${withCommas(start + 1)} to ${withCommas(start + shown.length)} of ${withCommas(total)}`
      : "Nothing to show";
    const [previous, next, focused] = [byId("previous"), byId("next"), document.activeElement];
    previous.disabled = page === 0;
    next.disabled = start + shown.length >= total;
    // A button that is disabled would drop the focus.
    if (focused.disabled) (focused === next ? previous : next).focus();
    byId("scroller").scrollTop = 0;
  }

  // The index is among all rows, on whatever page.
  choose(index, column, takesFocus = false) {
    this.index = Math.max(Math.min(index, this.sorted.length - 1), 0);
    this.column = Math.max(Math.min(column, this.columns.length - 1), 0);
    const page = Math.floor(this.index / Table.PAGE);
    if (page !== this.page) this.turnTo(page);
    const row = this.node.tBodies[0].rows[this.index % Table.PAGE];
    this.node.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    if (row) row.ariaSelected = true;
    this.stopAt((row ?? this.node.tHead.rows[0]).cells[this.column], takesFocus);
    this.onChoice(this.sorted[this.index], this.columns[this.column]);
  }

  stopAt(cell, takesFocus) {
    const former = this.node.querySelector("[tabindex]");
    cell.tabIndex = 0;
    if (takesFocus) cell.focus({ preventScroll: true });
    if (former !== cell) former?.removeAttribute("tabindex");
    this.reveal(cell);
    if (takesFocus) cell.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  // The headings and the names stay in place, so a cell must come out from under them.
  reveal(cell) {
    const scroller = byId("scroller"), box = cell.getBoundingClientRect();
    const { left, right, top, bottom } = this.freeArea();
    if (cell.tagName === "TD") scroller.scrollTop += Math.min(Math.max(box.bottom - bottom, 0), box.top - top);
    if (cell.cellIndex) scroller.scrollLeft += Math.min(Math.max(box.right - right, 0), box.left - left);
    this.hideCutColumns();
  }

  freeArea() {
    const scroller = byId("scroller"), frame = scroller.getBoundingClientRect();
    const corner = this.node.tHead.rows[0].cells[0].getBoundingClientRect();
    const [right, bottom] = [frame.left + scroller.clientWidth, frame.top + scroller.clientHeight];
    return { left: corner.right, top: corner.bottom, right, bottom };
  }

  // A figure that is cut would read as another, so its column shows whole or not at all.
  hideCutColumns() {
    const { left, right } = this.freeArea();
    const boxes = [...this.node.tHead.rows[0].cells].map((cell) => cell.getBoundingClientRect());
    const areCut = boxes.map((box, n) => n > 0 && (box.left < left - 1 || box.right > right + 1));
    for (const row of this.node.rows) {
      areCut.forEach((isCut, n) => row.cells[n].classList.toggle("cut", isCut && this.columns[n].kind === "number"));
    }
    const count = areCut.filter(Boolean).length;
    byId("more").textContent = count ? `Scroll sideways for ${counted(count, "more column")}.` : "";
  }

  click(cell) {
    if (cell?.tagName === "TH") this.sortBy(cell.cellIndex);
    else if (cell) this.choose(this.page * Table.PAGE + cell.parentNode.sectionRowIndex, cell.cellIndex, true);
  }

  sortBy(number) {
    const column = this.columns[number];
    const first = column.kind === "number" && !column.worstIsLeast ? -1 : 1;
    this.onOrder({ title: column.title, sign: column.title === this.order.title ? -this.order.sign : first });
    this.stopAt(this.node.tHead.rows[0].cells[number], true);
  }

  press(event) {
    const cell = event.target, isHeading = cell.tagName === "TH";
    const down = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity }[event.key];
    const right = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    const sorts = isHeading && (event.key === "Enter" || event.key === " ");
    if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey || !(down || right || sorts)) return;
    event.preventDefault();
    const column = cell.cellIndex + (right ?? 0);
    if (sorts) {
      this.sortBy(column);
    } else if (isHeading ? !(down > 0) : down === -1 && this.index === 0) {
      this.stopAt(this.node.tHead.rows[0].cells[column] ?? cell, true);
    } else {
      const index = isHeading ? this.page * Table.PAGE - 1 : this.index;
      this.choose(index + (down ?? 0), column, true);
    }
  }

  // With no text selected, Ctrl+C gives the whole name of the chosen kernel.
  copy(event) {
    const item = this.sorted[this.index];
    if (!item || !this.node.contains(document.activeElement) || !getSelection().isCollapsed) return;
    event.clipboardData.setData("text/plain", item.name);
    event.preventDefault();
  }
}
