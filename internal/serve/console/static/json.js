// JSON.parse rounds every number to 53 bits. Here a number keeps its digits.

export class Exact {
  constructor(text) { this.text = text; }
  toString() { return this.text; }
  // valueOf is for geometry and clocks, and never for display.
  valueOf() { return Number(this.text); }
}

const token = /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]|[^\s"[\]{},:]+/g;

// parse throws a SyntaxError unless text is JSON. Objects have no prototype, as fields may have any name.
export function parse(text) {
  JSON.parse(text);
  const tokens = text.match(token);
  let at = 0;
  function value() {
    const first = tokens[at++];
    if (first !== '[' && first !== '{') return /^[-\d]/.test(first) ? new Exact(first) : JSON.parse(first);
    const container = first === '[' ? [] : Object.create(null);
    while (tokens[at] !== ']' && tokens[at] !== '}') container[first === '[' ? container.length : value()] = value();
    at++;
    return container;
  }
  return value();
}

export const isObject = (v) => v !== null && typeof v === 'object' && !Array.isArray(v) && !(v instanceof Exact);

export function stringify(v) {
  if (Array.isArray(v)) return `[${v.map(stringify).join(',')}]`;
  if (isObject(v)) return `{${Object.entries(v).map(([name, x]) => `${JSON.stringify(name)}:${stringify(x)}`).join(',')}}`;
  return v instanceof Exact ? v.text : JSON.stringify(v);
}

const order = (a, b) => (a < b ? -1 : a > b ? 1 : 0);

// compare puts nothing before numbers, and numbers before the rest.
export function compare(a, b) {
  const rank = (v) => (v == null ? 0 : v instanceof Exact ? 1 : 2);
  const text = (v) => (typeof v === 'string' ? v : stringify(v));
  if (rank(a) !== rank(b) || a == null) return rank(a) - rank(b);
  return a instanceof Exact ? order(+a, +b) || compareDigits(a.text, b.text) : order(text(a), text(b));
}

// compareDigits tells apart plain decimals that round to the same float.
function compareDigits(a, b) {
  if (/e/i.test(a + b)) return 0;
  const scaled = (text) => {
    const [whole, fraction = ''] = text.split('.');
    return BigInt(whole + fraction.padEnd(a.length + b.length, '0'));
  };
  return order(scaled(a), scaled(b));
}
