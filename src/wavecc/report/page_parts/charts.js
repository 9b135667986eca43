
function shape(parent, tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return parent.appendChild(made);
}

// Takes labels in the order of their weight, and leaves out each that would touch an earlier one.
function uncrowded(labels) {
  const kept = [], halfWidth = (label) => 3.4 * String(label.text).length + 2;
  const touch = (a, b) => Math.abs(a.x - b.x) < halfWidth(a) + halfWidth(b) && Math.abs(a.y - b.y) < 11;
  for (const label of labels) if (!kept.some((other) => touch(label, other))) kept.push(label);
  return kept;
}

// A step is the largest amount that still gives so many waves. The ceiling is what all else allows.
function chart({ title, steps, ceiling, mostWaves, mark, word }) {
  const figure = element("figure");
  figure.append(element("figcaption", title));
  const svg = shape(figure, "svg", { viewBox: "0 0 320 136", role: "img", "aria-label": title });
  const end = Math.max(steps.at(-1)[0], mark?.[0] ?? 0);
  const x = (amount) => 8 + (288 * amount) / end;
  const y = (waves) => 116 - (98 * waves) / mostWaves;
  for (const waves of [0, mostWaves]) shape(svg, "path", { class: "grid", d: `M${x(0)} ${y(waves)}H${x(end)}` });
  const path = (most) => {
    const moves = steps.map(([amount, waves]) => `V${y(Math.min(waves, most))}H${x(amount)}`);
    return `M${x(0)} ${y(Math.min(steps[0][1], most))}${moves.join("")}`;
  };
  shape(svg, "path", { class: "alone", d: path(mostWaves) });
  shape(svg, "path", { class: "curve", d: path(ceiling) });

  const capped = steps.map(([amount, waves]) => [amount, Math.min(waves, ceiling)]);
  const levels = capped.filter(([amount, waves], n) => waves !== capped[n + 1]?.[1] || amount === mark?.[0])
    .map(([to, waves], n, all) => ({ from: all[n - 1]?.[0] ?? 0, to, waves }));
  // The step ahead of the kernel's own matters most, and then those near it.
  const own = Math.max(levels.findIndex((level) => level.to >= (mark?.[0] ?? 0)), 0);
  const nearFirst = levels.map((level, n) => [Math.abs(n - own + 0.6), level]).sort(([a], [b]) => a - b);
  const labels = nearFirst.flatMap(([, { from, to, waves }]) => [
    { class: "step", x: x((from + to) / 2), y: y(waves) - 7, text: waves },
    { class: "amount", x: x(to), y: 131, text: to, top: y(waves) },
  ]);
  for (const { text, top, ...place } of uncrowded(labels)) {
    shape(svg, "text", { ...place, "text-anchor": "middle" }, text);
    if (top) svg.prepend(shape(svg, "path", { class: "grid", d: `M${place.x} ${top}V${y(0) + 4}` }));
  }
  if (mark) {
    const dot = shape(svg, "circle", { class: "mark", cx: x(mark[0]), cy: y(mark[1]), r: 4 });
    shape(dot, "title", {}, `${mark[0]}: ${mark[1]} ${word}`);
  }
  return figure;
}

function chartsOf(kernel) {
  const [word, byResource, bySize] = kernel.charts, { shared, launch } = data;
  const common = { word, mostWaves: kernel.max_occupancy }, Word = word[0].toUpperCase() + word.slice(1);
  const charts = byResource.map(([key, unit, steps, ceiling]) => {
    const used = kernel[key] + (key === "lds" ? launch.dynamic_lds : 0);
    const title = `${Word} by ${unit}: it uses ${used}`;
    return chart({ ...common, title, steps: shared[steps], ceiling, mark: [used, kernel.occupancy] });
  });
  // The dot stands at a size that gives what the table says.
  const sizes = shared[bySize], fitting = sizes.findLast(([, waves]) => waves === kernel.occupancy);
  const size = launch.block_size ?? fitting?.[0];
  const title = `${Word} by block size: its bound is ${kernel.max_threads}`;
  const mark = size && [size, kernel.occupancy];
  return [...charts, chart({ ...common, title, steps: sizes, ceiling: common.mostWaves, mark })];
}
