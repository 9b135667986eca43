
const kernels = data.rows.map((row) => {
  const shared = data.shared_fields.map((name, n) => [name, data.shared[row[n]]]);
  return Object.fromEntries([...shared, ...data.figures.map((name, n) => [name, row[shared.length + n]])]);
});
const changes = data.changes.map((change) => {
  const kernel = kernels[change.row] ?? { ...change, symbol: "", written: change.name };
  kernel.change ??= change;
  return Object.assign(change, { kernel });
});
const targets = [...new Set(kernels.map((each) => each.target))].sort(inNaturalOrder);
const hasFiles = new Set(kernels.flatMap((each) => each.files)).size > 1;
const hasScratch = (kernel) => kernel.scratch > 0 || kernel.dynamic_stack;
const spills = (kernel) => kernel.vgpr_spills + kernel.sgpr_spills > 0;
const onlyIf = (holds, ...columns) => (holds ? columns : []);

const number = (title, key, more) => ({
  title, kind: "number", value: (x) => x[key], text: (x) => x[key] ?? "?", ...more,
});
const warnsIf = (isBad) => (x) => (isBad(x) ? "bad" : "nil");
const warned = (title, key) => number(title, key, { style: warnsIf((x) => x[key]) });
const NAME = { title: "Kernel", kind: "name", value: (x) => x.short, hint: (x) => x.name };
const TARGET = { title: "Target", value: (x) => x.target };
const FILE = {
  title: "File", kind: "file", hint: (x) => x.files.join("\n"),
  value(x) {
    const [first, ...others] = new Set(x.files);
    return first && baseName(first) + (others.length ? ` and ${others.length} more` : "");
  },
};
const COPIES = { title: "Copies", kind: "number", value: (x) => x.copies ?? x.files.length };
const SOURCE = { title: "Source", kind: "file", value: (x) => baseName(x.place), hint: (x) => x.place };
const LIMITER = { title: "Limiter", value: (x) => x.limiter ?? "unknown" };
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

// Colour alone would not tell a loss from a gain, nor would a number that rises.
function stepsOf(change) {
  if (!change.steps.length) return [change.detail];
  return change.steps.map(([label, before, after, loss]) => {
    const word = { 1: "worse", [-1]: "better" }[loss];
    return element("span", `${label} ${before} \u2192 ${after}${word ? ` (${word})` : ""}`, `step ${word ?? "nil"}`);
  });
}

// If several files have unlike copies of a kernel for one target, each gets a row.
function acrossTargets(namesakes) {
  const rows = [];
  for (const [target, copies] of Map.groupBy(namesakes, (x) => x.target)) {
    copies.forEach((each, n) => (rows[n] ??= { name: each.name, short: each.short, on: new Map() }).on.set(target, each));
  }
  return rows;
}

function targetColumn(target) {
  const figure = FIGURES[byId("figure").selectedIndex];
  const through = (read) => (item) => (item.on.has(target) ? read(item.on.get(target)) : null);
  return {
    ...figure, title: target, target,
    value: through(figure.value), text: through(figure.text),
    style: through(figure.style ?? (() => "")),
  };
}

// Each view gives its columns and its items. An item's kernels are what a search looks at.
const VIEWS = {
  Kernels: {
    columns: () => [
      NAME, ...onlyIf(targets.length > 1, TARGET), FIGURES[0], LIMITER, ...FIGURES.slice(1),
      ...onlyIf(kernels.some((x) => x.files.length > 1), COPIES), ...onlyIf(hasFiles, FILE),
      ...onlyIf(kernels.some((x) => x.place), SOURCE),
    ],
    items: kernels,
    kernelsOf: (kernel) => [kernel],
  },
  "By target": {
    columns: (searched) => [NAME, ...targets.filter(searched.suitsTarget).map(targetColumn)],
    items: [...Map.groupBy(kernels, (x) => x.name).values()].flatMap(acrossTargets),
    kernelsOf: (item) => [...item.on.values()],
  },
};
if (data.summary !== null) {
  const verdicts = [...new Set(changes.map((each) => each.verdict))];
  VIEWS.Changes = {
    columns: () => [
      NAME,
      { title: "Change", value: (x) => verdicts.indexOf(x.verdict), text: (x) => x.verdict, style: (x) => x.verdict },
      TARGET, { title: "Before and after", kind: "prose", value: (x) => x.detail, parts: stepsOf },
      ...onlyIf(changes.some((x) => x.copies > 1), COPIES), ...onlyIf(hasFiles, FILE),
    ],
    items: changes,
    kernelsOf: (change) => [change.kernel],
  };
}
