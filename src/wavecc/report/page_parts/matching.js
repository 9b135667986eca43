
// These are the rules of kernel_names.py, and a test holds the two together.
const OPTIONAL = String.raw`(?:\([\w:]+\))?(?:(?:\w+|\(anonymousnamespace\))::)*`;
const withoutSpaces = (text) => text.replace(/\s+/g, "");
const withoutCuid = (text) => text.replace(/(?: \(| \[clone )?\.(?:intern|static|anon)\.[0-9a-f]+[)\]]?/g, "");

function withoutResult(name) {
  if (/^void (?!const|volatile)/.test(name)) return name.slice("void ".length);
  if (!name.includes("<")) return name;
  let start = 0, angles = 0, rounds = 0;
  for (const { 0: text, index } of name.matchAll(/\(anonymous namespace\)|decltype ?\(|\boperator\b| <[<=]? |[<>() ]/g)) {
    const isOutside = !angles && !rounds;
    if (isOutside && (text === "(" || text === "operator")) return start === index && text === "(" ? name : name.slice(start);
    if (isOutside && text === " ") start = index + 1;
    rounds += text.endsWith("(") - (text === ")");
    if (!rounds) angles += (text === "<") - (text === ">");
  }
  return name;
}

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
  const all = [symbol, withoutCuid(symbol)], names = [written, withoutCuid(written)];
  for (const whole of new Set([...names, ...names.map((x) => x.replaceAll("(anonymous namespace)::", ""))])) {
    const signature = withoutResult(whole), instance = withoutParameters(signature);
    const template = instance.split("<")[0], result = whole.slice(0, whole.length - signature.length);
    all.push(whole, result + instance, result + template);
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
    const members = text.slice(1, -1).replace(/[\\^[\]]/g, "\\$&").replace(/^!/, "^");
    return `(?:[${members}]|${[...text].map(escaped).join("")})`;
  };
  const parts = withoutSpaces(pattern).split(/(?:\.\.\.|\*)+/)
    .map((part) => part.replace(/\[(?:!.|[^!])[^\]]*\]|[^]/g, piece));
  // Each middle part takes its first place for good, or many stars would take very long.
  const middle = parts.slice(1, -1).map((part, n) => `(?=(.*?${part}))\\${n + 1}(?:)`).join("");
  try {
    return new RegExp(`^${parts[0]}${parts.length > 1 ? `${middle}.*${parts.at(-1)}` : ""}$`);
  } catch {
    return /$./; // as a range such as [z-a] matches nothing
  }
}

// A search finds what --kernel would, and any name that has its text in it, in any case.
// As in choice.py, a kernel's own name finds it alone if it has arguments.
function matcher(pattern, known) {
  const typed = withoutSpaces(pattern);
  const isNamed = (kernel) => (kernel.own ??= [kernel.short, withoutCuid(kernel.name)].map(withoutSpaces)).includes(typed);
  if (/[<(]/.test(pattern) && known.some(isNamed)) return isNamed;
  const glob = expression(pattern), text = typed.toLowerCase();
  return (kernel) => {
    kernel.spellings ??= spellings(kernel);
    kernel.searched ??= withoutSpaces(`${kernel.name}\0${kernel.short}\0${kernel.symbol}`).toLowerCase();
    return kernel.searched.includes(text) ||
      [kernel.symbol, withoutCuid(kernel.symbol)].some((symbol) => pattern === `extern "C" ${symbol}`) ||
      kernel.spellings.some((spelling) => glob.test(spelling));
  };
}

// Words that begin a target, or stand in a file's name, may be given beside a pattern.
function search(query, targets, known) {
  const matcherOf = (parts) => matcher(parts.join(" "), known);
  const words = query.split(/\s+/).filter(Boolean), whole = matcherOf(words);
  const begins = (word) => (target) => target.startsWith(word.toLowerCase());
  const isTarget = (word) => /^(gfx|sm_)/i.test(word) && targets.some(begins(word));
  const [named, others] = [words.filter(isTarget), words.filter((word) => !isTarget(word))];
  const suitsTarget = (target) => !named.length || named.some((word) => begins(word)(target));
  const rest = matcherOf(others), apart = others.map((word) => [word, matcherOf([word])]);
  const inFile = (kernel, word) => kernel.files.some((x) => baseName(x).includes(word) || x === word);
  // A pattern with arguments may have spaces, so only a word at either end can be a file's name.
  const ends = others.length < 2 ? [] : [[others[0], matcherOf(others.slice(1))], [others.at(-1), matcherOf(others.slice(0, -1))]];
  const fitsApart = (kernel) => (/[<(,]/.test(query)
    ? ends.some(([word, matches]) => inFile(kernel, word) && matches(kernel))
    : apart.every(([word, matches]) => inFile(kernel, word) || matches(kernel)));
  const fits = (kernel) => !words.length || whole(kernel) ||
    (suitsTarget(kernel.target) && (rest(kernel) || fitsApart(kernel)));
  return { fits, suitsTarget };
}
