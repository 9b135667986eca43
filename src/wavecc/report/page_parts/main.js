
const CONTROLS = { search: "value", spills: "checked", scratch: "checked", figure: "value" };
const orders = {};
let viewName, isShown;

// The address holds what is on show, so that a reload or a link gives the same.
function remember(item) {
  const state = new URLSearchParams({ view: viewName, row: VIEWS[viewName].items.indexOf(item), column: table.column });
  for (const [id, property] of Object.entries(CONTROLS)) if (byId(id)[property]) state.set(id, byId(id)[property]);
  if (orders[viewName]) for (const [key, value] of Object.entries(orders[viewName])) state.set(key, value);
  history.replaceState(null, "", `#${state}`);
}

function restore() {
  const state = new URLSearchParams(location.hash.slice(1));
  viewName = Object.hasOwn(VIEWS, state.get("view")) ? state.get("view") : changes.length ? "Changes" : "Kernels";
  for (const [id, property] of Object.entries(CONTROLS)) byId(id)[property] = state.get(id) ?? "";
  byId("figure").selectedIndex = Math.max(byId("figure").selectedIndex, 0);
  if (state.has("title")) orders[viewName] = { title: state.get("title"), sign: state.get("sign") < 0 ? -1 : 1 };
  refresh(VIEWS[viewName].items[state.get("row")], Number(state.get("column")) || 0);
}

function onChoice(item, column) {
  remember(item);
  if (!item) return say("No kernel is shown.");
  const shown = VIEWS[viewName].kernelsOf(item).filter(isShown);
  const kernel = column.target ? item.on.get(column.target) : shown[0];
  if (kernel) describe(kernel, item.verdict ? item : kernel.change);
  else say(`${item.short} has no code for ${column.target}.`);
}

function refresh(wanted, column = 0) {
  const view = VIEWS[viewName], searched = search(byId("search").value, targets, kernels);
  const wants = (id) => byId(id).checked && view !== VIEWS.Changes;
  isShown = (x) => (!wants("spills") || spills(x)) && (!wants("scratch") || hasScratch(x)) && searched.fits(x);
  for (const button of byId("views").children) button.ariaPressed = button.textContent === viewName;
  byId("which-figure").hidden = viewName !== "By target";
  byId("filters").hidden = view === VIEWS.Changes;
  const items = view.items.filter((item) => view.kernelsOf(item).some(isShown));
  table.show(view.columns(searched), items, orders[viewName] ?? {}, wanted, column);
}

function heading() {
  const count = (holds) => kernels.filter(holds).reduce((sum, each) => sum + each.files.length, 0);
  const all = count(() => true), { block_size: size, dynamic_lds: lds } = data.launch;
  const folded = all > kernels.length ? `, in ${counted(kernels.length, "row")},` : "";
  return [
    `${counted(all, "kernel")}${folded} for ${targets.length === 1 ? targets[0] : counted(targets.length, "target")}.`,
    `With spills: ${withCommas(count(spills))}. With scratch: ${withCommas(count(hasScratch))}.`,
    `Occupancy is ${size ? `for blocks of ${size} threads` : "at the best block size"}` +
      `${lds ? `, with ${withCommas(lds)} bytes of dynamic LDS` : ""}.`,
    data.filters.length ? `Chosen by ${data.filters.join(" ")}.` : "",
    data.summary === null ? "" : `Against the baseline, ${data.summary}`,
  ].filter(Boolean).join(" ");
}

const table = new Table(onChoice, (order) => {
  orders[viewName] = order;
  refresh();
});
byId("summary").textContent = heading();
byId("figure").append(...FIGURES.map((each) => element("option", each.title)));
for (const name of Object.keys(VIEWS)) {
  byId("views").appendChild(element("button", name)).onclick = () => {
    viewName = name;
    refresh();
  };
}
for (const id of Object.keys(CONTROLS)) {
  byId(id).oninput = () => refresh(table.sorted[table.index], id === "figure" ? table.column : 0);
}
addEventListener("hashchange", restore);
restore();
