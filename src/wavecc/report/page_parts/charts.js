
function shape(parent, tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return parent.appendChild(made);
}

// A step is the largest amount that still gives so many waves. The ceiling is what all else allows.
function chart({ title, steps, ceiling, mostWaves, mark, label = String }) {
  const figure = element("figure");
  figure.append(element("figcaption", title));
  const svg = shape(figure, "svg", { viewBox: "0 0 348 132", role: "img", "aria-label": title });
  const end = Math.max(steps.at(-1)[0], mark?.[0] ?? 0);
  const x = (amount) => 24 + (306 * amount) / end;
  const y = (waves) => 112 - (102 * waves) / mostWaves;
  for (const waves of [0, Math.round(mostWaves / 2), mostWaves]) {
    shape(svg, "path", { class: "grid", d: `M${x(0)} ${y(waves)}H${x(end)}` });
    shape(svg, "text", { x: 18, y: y(waves) + 4, "text-anchor": "end" }, waves);
  }
  for (const amount of [0, 1, 2, 3, 4].map((quarter) => Math.round((end * quarter) / 4))) {
    shape(svg, "text", { x: x(amount), y: 127, "text-anchor": "middle" }, label(amount));
  }
  const path = (most) => {
    const moves = steps.map(([amount, waves]) => `V${y(Math.min(waves, most))}H${x(amount)}`);
    return `M${x(0)} ${y(Math.min(steps[0][1], most))}${moves.join("")}`;
  };
  shape(svg, "path", { class: "alone", d: path(mostWaves) });
  shape(svg, "path", { class: "curve", d: path(ceiling) });
  if (mark) {
    const dot = shape(svg, "circle", { class: "mark", cx: x(mark[0]), cy: y(mark[1]), r: 5 });
    shape(dot, "title", {}, `${mark[0]}: ${mark[1]} waves`);
  }
  return figure;
}

function chartsOf(kernel, shared, launch) {
  const [byVgprs, vgprCeiling, byLds, ldsCeiling, bySize] = kernel.charts;
  const mostWaves = kernel.max_occupancy, lds = kernel.lds + launch.dynamic_lds;
  const sizes = shared[bySize], size = launch.block_size;
  return [
    chart({
      title: `Waves by VGPRs: it uses ${kernel.vgprs}`,
      steps: shared[byVgprs], ceiling: vgprCeiling, mostWaves,
      mark: [kernel.vgprs, kernel.occupancy],
    }),
    chart({
      title: `Waves by LDS: it uses ${withCommas(lds)} bytes`,
      steps: shared[byLds], ceiling: ldsCeiling, mostWaves,
      mark: [lds, kernel.occupancy], label: (bytes) => `${Math.round(bytes / 1024)}K`,
    }),
    chart({
      title: `Waves by block size: ${size ? `launched with ${size}` : `its bound is ${kernel.max_threads}`}`,
      steps: sizes, ceiling: mostWaves, mostWaves,
      mark: size ? [size, kernel.occupancy] : sizes.at(-1),
    }),
  ];
}
