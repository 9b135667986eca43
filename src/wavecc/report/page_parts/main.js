
const data = JSON.parse(byId("data").textContent);
const kernels = data.rows.map((row) => {
  const kernel = Object.fromEntries(data.fields.map((name, index) => [name, row[index]]));
  for (const name of ["name", "target", "file"]) kernel[name] = data.shared[kernel[name]];
  return Object.assign(kernel, { charts: row.at(-1) });
});
const targets = [...new Set(kernels.map((each) => each.target))].sort();
const hasFiles = new Set(kernels.map((each) => each.file)).size > 1;
const hasScratch = (kernel) => kernel.scratch > 0 || kernel.dynamic_stack;
const spills = (kernel) => kernel.vgpr_spills + kernel.sgpr_spills > 0 || hasScratch(kernel);

const number = (title, key, more) => ({
  title, kind: "number", value: (x) => x[key], text: (x) => x[key] ?? "?", ...more,
});
const warnsIf = (isBad) => (x) => (isBad(x) ? "bad" : "nil");
const warned = (title, key) => number(title, key, { style: warnsIf((x) => x[key]) });
const NAME = { title: "Kernel", kind: "name", value: (x) => x.name.replace(/^void /, "") };
const TARGET = { title: "Target", value: (x) => x.target };
const FILE = { title: "File", value: (x) => x.file, text: (x) => x.file.split("/").at(-1) };
const FIGURES = [
  number("Waves", "occupancy", {
    worstIsLeast: true,
    text: (x) => (x.occupancy === null ? "?" : `${x.occupancy}/${x.max_occupancy}`),
  }),
  number("VGPRs", "vgprs"),
  number("SGPRs", "sgprs"),
  warned("V spills", "vgpr_spills"),
  warned("S spills", "sgpr_spills"),
  number("Scratch", "scratch", {
    style: warnsIf(hasScratch),
    text: (x) => x.scratch + (x.dynamic_stack ? "+" : ""),
  }),
  number("LDS", "lds"),
  number("Bound", "max_threads"),
  number("Code", "code_bytes"),
];
const LIMITER = { title: "Limiter", value: (x) => x.limiter };

// Each view gives its columns and its items. An item's kernels are what a search looks at.
const VIEWS = {
  Kernels: {
    columns: () => [NAME, TARGET, FIGURES[0], LIMITER, ...FIGURES.slice(1), ...(hasFiles ? [FILE] : [])],
    items: kernels,
    kernelsOf: (kernel) => [kernel],
  },
  "By target": {
    columns: () => [NAME, ...targets.map(targetColumn)],
    items: [...Map.groupBy(kernels, (x) => x.name).values()].flatMap(acrossTargets),
    kernelsOf: (item) => [...item.on.values()],
  },
};
if (data.summary !== null) {
  const verdicts = [...new Set(data.changes.map(([verdict]) => verdict))];
  const known = new Map(kernels.map((each) => [`${each.target}\n${each.name}`, each]));
  VIEWS.Changes = {
    columns: () => [
      { title: "Change", value: (x) => verdicts.indexOf(x.verdict), text: (x) => x.verdict, style: (x) => x.verdict },
      NAME, TARGET, { title: "Before and after", kind: "prose", value: (x) => x.detail },
    ],
    items: data.changes.map(([verdict, name, target, detail]) => ({
      verdict, target, detail, name: data.shared[name],
    })),
    kernelsOf: (change) => [known.get(`${change.target}\n${change.name}`) ?? change],
  };
}

// If several files have a kernel for one target, each copy gets a row.
function acrossTargets(namesakes) {
  const rows = [];
  for (const [target, copies] of Map.groupBy(namesakes, (x) => x.target)) {
    copies.forEach((each, n) => (rows[n] ??= { name: each.name, on: new Map() }).on.set(target, each));
  }
  return rows;
}

function targetColumn(target) {
  const figure = FIGURES[byId("figure").selectedIndex];
  const through = (read) => (item) => (item.on.has(target) ? read(item.on.get(target)) : null);
  return {
    ...figure, title: target, target,
    value: through(figure.value), text: through(figure.text ?? figure.value),
    style: through(figure.style ?? (() => "")),
  };
}

function describe(kernel) {
  const parts = [element("h2", kernel.name)];
  if (kernel.charts) {
    const limit = kernel.limiter === "none" ? "" : `, limited by ${kernel.limiter}`;
    const size = data.launch.block_size;
    const when = size ? `in blocks of ${size}` : "at its best block size";
    const waves = `${kernel.occupancy} of ${kernel.max_occupancy} waves per SIMD ${when}${limit}.`;
    parts.push(element("p", `${kernel.target}, in ${kernel.file}: ${waves}`));
    parts.push(...chartsOf(kernel, data.shared, data.launch));
    parts.push(element("p", "The dot is this kernel. A dashed line ignores its other limits."));
  } else {
    parts.push(element("p", kernel.verdict ? kernel.detail : "Occupancy is not known for this processor."));
  }
  byId("detail").replaceChildren(...parts);
}

let view;
const table = new Table((item, column) =>
  describe(item.on?.get(column.target) ?? view.kernelsOf(item)[0]));

function refresh() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const onlySpills = byId("spills").checked && view !== VIEWS.Changes;
  const fits = (kernel) => {
    if (onlySpills && !spills(kernel)) return false;
    if (words.length) kernel.searched ??= `${kernel.name} ${kernel.target} ${kernel.file ?? ""}`.toLowerCase();
    return words.every((word) => kernel.searched.includes(word));
  };
  const items = view.items.filter((item) => view.kernelsOf(item).some(fits));
  table.show(view.columns(), items, (view.order ??= {}));
}

function open(name) {
  view = VIEWS[name];
  for (const button of byId("views").children) button.ariaPressed = button.textContent === name;
  byId("which-figure").hidden = name !== "By target";
  byId("only-spills").hidden = name === "Changes";
  refresh();
}

const counted = (count, noun) => `${withCommas(count)} ${noun}${count === 1 ? "" : "s"}`;
byId("summary").textContent =
  `${counted(kernels.length, "kernel")} for ${counted(targets.length, "target")}; ` +
  `${withCommas(kernels.filter(spills).length)} with spills or scratch. ` +
  (data.summary === null ? "" : `Against the baseline, ${data.summary}`);
byId("figure").append(...FIGURES.map((each) => element("option", each.title)));
for (const name of Object.keys(VIEWS)) {
  byId("views").appendChild(element("button", name)).onclick = () => open(name);
}
for (const id of ["search", "spills", "figure"]) byId(id).oninput = refresh;
open(data.changes.length ? "Changes" : "Kernels");
document.querySelector("tbody td")?.click();
