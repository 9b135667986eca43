
// Only one page of rows is in the document, so their number hardly matters.
class Table {
  static PAGE = 100;

  constructor(onChoice) {
    this.onChoice = onChoice;
    byId("previous").onclick = () => this.turnTo(this.page - 1);
    byId("next").onclick = () => this.turnTo(this.page + 1);
  }

  // A column has a title and a value, and may have text, style, and worstIsLeast.
  show(columns, items, order) {
    Object.assign(this, { columns, items, order });
    const column = columns.find((each) => each.title === order.title);
    this.sorted = items;
    if (column) {
      const keyed = items.map((item) => [column.value(item), item]);
      const missing = (key) => key === null || key === undefined;
      keyed.sort(([a], [b]) => missing(a) - missing(b) || order.sign * ((a > b) - (a < b)));
      this.sorted = keyed.map(([, item]) => item);
    }
    const headings = document.createElement("tr");
    headings.append(...columns.map((each) => this.heading(each)));
    document.querySelector("thead").replaceChildren(headings);
    this.turnTo(0);
  }

  heading(column) {
    const cell = element("th", "", column.kind === "number" ? "number" : "");
    const isCurrent = column.title === this.order.title;
    if (isCurrent) cell.ariaSort = this.order.sign > 0 ? "ascending" : "descending";
    cell.appendChild(element("button", column.title)).onclick = () => {
      const first = column.kind === "number" && !column.worstIsLeast ? -1 : 1;
      Object.assign(this.order, { title: column.title, sign: isCurrent ? -this.order.sign : first });
      this.show(this.columns, this.items, this.order);
      document.querySelector("th[aria-sort] button").focus();
    };
    return cell;
  }

  turnTo(page) {
    this.page = page;
    const start = page * Table.PAGE, total = this.sorted.length;
    const shown = this.sorted.slice(start, start + Table.PAGE);
    document.querySelector("tbody").replaceChildren(...shown.map((item) => this.row(item)));
    byId("position").textContent = total
      ? `${withCommas(start + 1)} to ${withCommas(start + shown.length)} of ${withCommas(total)}`
      : "Nothing to show";
    byId("previous").disabled = page === 0;
    byId("next").disabled = start + shown.length >= total;
    byId("scroller").scrollTop = 0;
  }

  row(item) {
    const row = document.createElement("tr");
    const choose = (column) => {
      document.querySelector("tr.chosen")?.classList.remove("chosen");
      row.classList.add("chosen");
      this.onChoice(item, column);
    };
    for (const column of this.columns) {
      const text = String((column.text ?? column.value)(item) ?? "");
      const style = `${column.kind ?? ""} ${column.style?.(item) ?? ""}`;
      const cell = row.appendChild(element("td", text.slice(0, 400), style));
      if (column.kind === "name") cell.title = text;
      cell.onclick = () => choose(column);
    }
    row.tabIndex = 0;
    row.onkeydown = (event) => event.key === "Enter" && choose(this.columns[0]);
    return row;
  }
}
