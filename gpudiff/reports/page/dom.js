// Building elements and words. Text only ever enters the page as text nodes and attribute values.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");

// h("td.number", { title: "..." }, child, [more children])
function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = fill(document.createElement(tag), attributes, children);
  element.classList.add(...classes);
  return element;
}

const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const section = (id, title, lead, ...children) =>
  h("section", { id }, h("h2", null, title), lead && h("p.lead", null, lead), children);

// A heading that ends in "#" is that of a column of numbers.
function table(headings, rows) {
  const numeric = headings.map((heading) => (heading.endsWith("#") ? ".number" : ""));
  const head = headings.map((heading, i) => h("th" + numeric[i], { scope: "col" }, heading.replace(/#$/, "")));
  const body = h("tbody");
  const more = paged(body, rows, 12, (row) => h("tr", null, row.map((cell, i) => h("td" + numeric[i], null, cell))));
  return h("div.card", null, scroller(h("table", null, h("thead", null, h("tr", null, head)), body)), more);
}

const scroller = (child) => h("div.scroll", null, child);

// Puts the first items in `parent`, and returns a button for the rest.
function paged(parent, items, first, draw) {
  let shown = 0;
  const button = h("button.more", { type: "button", onclick: () => show(300) });
  function show(number) {
    parent.append(...items.slice(shown, (shown += number)).map(draw));
    button.hidden = shown >= items.length;
    button.textContent = `Show more (${whole(items.length - shown)} left)`;
  }
  show(first);
  return button;
}

const facts = (pairs) =>
  h("dl", null, pairs.filter(([, value]) => value).map(([name, value]) => [h("dt", null, name), h("dd", null, value)]));

const WHOLE = new Intl.NumberFormat("en");
const whole = (number) => WHOLE.format(number);
const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const tally = (parts) => parts.filter(([number]) => number).map(([number, what]) => `${whole(number)} ${what}`).join(", ");

function figure(value, digits = 3) {
  if (value == null) return "–";
  if (typeof value === "string" || value === 0) return String(value);
  const rounded = Number(value.toPrecision(digits));
  const plain = Math.abs(value) >= 1e-4 && Math.abs(value) < 10 ** Math.max(digits, 5);
  return plain ? String(rounded) : rounded.toExponential().replace("e+", "e");
}

// An error over its budget: a share while inside it, a multiple beyond.
function share(ratio) {
  if (ratio == null) return "–";
  return ratio >= 1e30 ? "∞" : ratio > 1 ? `${figure(ratio, 2)}×` : `${figure(ratio * 100, 2)}%`;
}

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) groups.get(key(item))?.push(item) ?? groups.set(key(item), [item]);
  return groups;
}

const distinct = (items) => [...new Set(items)];
const largest = (items, key) => items.reduce((best, item) => (item[key] == null ? best : Math.max(best ?? 0, item[key])), null);

// Each state has a sign and a word, so that colour is never the only cue.
const STATES = {
  fail: ["✕", "Fails"],
  missed: ["!", "Not caught"],
  weak: ["?", "Weak"],
  caught: ["◆", "Expected failure"],
  pass: ["✓", "Passes"],
  unchecked: ["–", "Not checked"],
  skip: ["–", "Skipped"],
};

const sign = (state) => h(`span.sign.${state}`, { role: "img", "aria-label": STATES[state][1] }, STATES[state][0]);
const tag = (text, loud) => h(loud ? "span.tag.loud" : "span.tag", null, text);
