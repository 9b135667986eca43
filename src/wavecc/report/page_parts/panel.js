
const MOST_FILES = 5;

function facts(kernel, change) {
  const list = element("dl");
  const add = (term, ...parts) => {
    list.append(element("dt", term));
    list.appendChild(element("dd")).append(...parts);
  };
  const files = [...new Set(kernel.files)], more = files.length - MOST_FILES;
  add("Target", kernel.target);
  if (files.length) add("In", files.slice(0, MOST_FILES).join(", ") + (more > 0 ? ` and ${more} more` : ""));
  if (kernel.place) add("Source", kernel.place);
  if (change) add("Change", element("span", change.verdict, `step ${change.verdict}`), ...stepsOf(change));
  return list;
}

function describe(kernel, change = kernel.change) {
  const parts = [element("h2", kernel.short), facts(kernel, change)];
  parts.push(...(kernel.sentences ?? []).map((sentence) => element("p", sentence, "answer")));
  if (kernel.charts) {
    parts.push(...chartsOf(kernel), element("p", "The dot is this kernel. A dashed line ignores its other limits."));
  }
  parts.push(element("h3", "Whole name"), element("p", kernel.name, "whole"));
  if (kernel.symbol) parts.push(element("h3", "Symbol"), element("p", kernel.symbol, "whole"));
  byId("detail").replaceChildren(...parts);
}

const say = (sentence) => byId("detail").replaceChildren(element("p", sentence));
