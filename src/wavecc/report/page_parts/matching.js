
// These are the rules of kernel_names.py, and a test holds the two together.
const OPTIONAL = String.raw`(?:\([\w:]+\))?(?:(?:\w+|\(anonymousnamespace\))::)*`;
const withoutSpaces = (text) => text.replace(/\s+/g, "");

function withoutParameters(signature) {
  const text = signature.split(/ (?:\(\.|\[clone )/)[0];
  if (!text.endsWith(")")) return text;
  for (let at = text.length - 1, depth = 0; at >= 0; at--) {
    depth += (text[at] === ")") - (text[at] === "(");
    if (!depth) return text.slice(0, at);
  }
  return text;
}

function spellings({ symbol, written }) {
  const all = [symbol];
  for (const whole of new Set([written, written.replaceAll("(anonymous namespace)::", "")])) {
    const signature = whole.replace(/^void /, ""), instance = withoutParameters(signature);
    const template = instance.split("<")[0];
    all.push(whole);
    for (const start of [0, ...[...template.matchAll(/::/g)].map((scope) => scope.index + 2)]) {
      all.push(...[signature, instance, template].map((text) => text.slice(start)));
    }
  }
  return [...new Set(all)].map(withoutSpaces);
}

function expression(pattern) {
  const escaped = (char) => char.replace(/[^\w:]/, "\\$&") + ("<(,".includes(char) ? OPTIONAL : "");
  const piece = (text) => {
    if (text.length === 1) return text === "?" ? "." : escaped(text);
    const members = text.slice(1, -1).replace(/[\\^[]/g, "\\$&").replace(/^!/, "^");
    return `(?:[${members}]|${[...text].map(escaped).join("")})`;
  };
  const parts = withoutSpaces(pattern).split(/(?:\.\.\.|\*)+/)
    .map((part) => part.replace(/\[[^\]]+\]|[^]/g, piece));
  // Each middle part takes its first place for good, or many stars would take very long.
  const middle = parts.slice(1, -1).map((part, n) => `(?=(.*?${part}))\\${n + 1}(?:)`).join("");
  try {
    return new RegExp(`^${parts[0]}${parts.length > 1 ? `${middle}.*${parts.at(-1)}` : ""}$`);
  } catch {
    return /$./; // as a range such as [z-a] matches nothing
  }
}

// A search finds what --kernel would, and any name that has its text in it, in any case.
function matcher(pattern) {
  const glob = expression(pattern), text = withoutSpaces(pattern).toLowerCase();
  return (kernel) => {
    kernel.spellings ??= spellings(kernel);
    kernel.searched ??= withoutSpaces(`${kernel.name}\0${kernel.short}\0${kernel.symbol}`).toLowerCase();
    return kernel.searched.includes(text) || pattern === `extern "C" ${kernel.symbol}` ||
      kernel.spellings.some((spelling) => glob.test(spelling));
  };
}

// Words that begin a target, or stand in a file's name, may be given beside a pattern.
function search(query, targets) {
  const words = query.split(/\s+/).filter(Boolean), whole = matcher(words.join(" "));
  const begins = (word) => (target) => target.startsWith(word.toLowerCase());
  const isTarget = (word) => /^(gfx|sm_)/i.test(word) && targets.some(begins(word));
  const [named, others] = [words.filter(isTarget), words.filter((word) => !isTarget(word))];
  const suitsTarget = (target) => !named.length || named.some((word) => begins(word)(target));
  const rest = matcher(others.join(" ")), apart = others.map((word) => [word, matcher(word)]);
  const inFile = (kernel, word) => kernel.files.some((x) => baseName(x).includes(word) || x === word);
  const fitsApart = (kernel) => !/[<(,]/.test(query) &&
    apart.every(([word, matches]) => inFile(kernel, word) || matches(kernel));
  const fits = (kernel) => !words.length || whole(kernel) ||
    (suitsTarget(kernel.target) && (rest(kernel) || fitsApart(kernel)));
  return { fits, suitsTarget };
}
