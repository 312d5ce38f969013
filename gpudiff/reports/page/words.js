// Numbers and states in words, and small helpers for lists.

const WHOLE = new Intl.NumberFormat("en");
const whole = (number) => WHOLE.format(number);
const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const listOf = (items) => new Intl.ListFormat("en").format(items);
const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

// tally([[3, "passed"], [0, "weak"]]) is "3 passed".
function tally(parts) {
  return parts
    .filter(([number]) => number)
    .map(([number, what]) => `${whole(number)} ${what}`)
    .join(", ");
}

function figure(value, digits = 3) {
  if (value == null) return "–";
  if (typeof value === "string" || value === 0) return String(value);
  const rounded = Number(value.toPrecision(digits));
  const plain = Math.abs(value) >= 1e-4 && Math.abs(value) < 10 ** Math.max(digits, 6);
  if (!plain) return rounded.toExponential().replace("e+", "e");
  return Number.isInteger(rounded) && digits <= 3 ? whole(rounded) : String(rounded);
}

const UNBOUNDED = 1e20; // errors are capped far above this, where the budget or the output is 0

// An error over its budget: a share while inside it, a multiple beyond.
function share(ratio) {
  if (ratio == null) return "–";
  if (ratio >= UNBOUNDED) return "∞";
  if (ratio <= 1) return `${figure(ratio * 100, 2)}%`;
  return `${figure(ratio, ratio < 1.1 ? 4 : 2)}×`;
}

// The terminal's words for a size are plain ASCII.
const withTimesSign = (text) => text.replace("x the budget", "× the budget");

const withCode = (text) => text.split("`").map((part, i) => (i % 2 ? h("code", null, part) : part));

const spelt = (value) => (Array.isArray(value) ? `[${value.map(spelt).join(", ")}]` : String(value));

// Each state has a sign and a word, so that colour is never the only cue. The gravest is first.
const STATES = {
  fail: { sign: "✕", word: "Fails" },
  missed: { sign: "!", word: "Not caught" },
  weak: { sign: "?", word: "Weak" },
  caught: { sign: "◆", word: "Expected failure" },
  pass: { sign: "✓", word: "Passes" },
  unchecked: { sign: "–", word: "Not checked" },
  skip: { sign: "–", word: "Skipped" },
};

const sign = (state) => h(`span.sign.${state}`, { role: "img", "aria-label": STATES[state].word }, STATES[state].sign);

// Each page explains these where it uses them.
const TERMS = {
  budget: "The budget is the largest error that a correct kernel of this precision can make.",
  stress: "Stress inputs are extreme ones, such as huge values or outliers.",
  weak: "A check is weak when its budget is too wide to tell right from wrong.",
  ulp: "A ULP is a unit in the last place of a check's largest output.",
};

const MEASURED = { f32: "f32 in every step", mixed: "steps in the tensors' type", declared: "as declared" };

// A precision as a case file writes it.
const declaration = (precision) =>
  `precision: {${Object.entries(precision)
    .map(([name, value]) => `${name}: ${spelt(value)}`)
    .join(", ")}}`;

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    const name = key(item);
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name).push(item);
  }
  return groups;
}

const groupsOf = (items, key) => [...groupBy(items, key).values()];
const distinct = (items) => [...new Set(items)];
const sum = (items, key) => items.reduce((total, item) => total + key(item), 0);

// The largest value of a field, or null if no item has one.
function largest(items, field) {
  return items.reduce((best, item) => (item[field] == null ? best : Math.max(best ?? 0, item[field])), null);
}
