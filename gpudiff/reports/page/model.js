// A model on one device: its nodes in order, and its failures by cause.

const MOST_BARS = 160;
const isNode = (check) => !data.words.notNodes.includes(check.node);
const nodeNames = (checks) => distinct(checks.filter(isNode).map((check) => check.node));

// The check that speaks for several: a failure, else one that is no evidence, else the least accurate.
function gravest(checks) {
  const rank = ({ status }) => ["pass", "skip", "weak", "fail"].indexOf(status);
  return checks.reduce((a, b) => ((rank(b) - rank(a) || b.worst - a.worst) > 0 ? b : a));
}

// One check for each node, in the order in which they ran.
const nodesOf = (cell) => groupsOf(cell.checks.filter(isNode), (check) => check.node).map(gravest);

function modelSentence(cell) {
  const nodes = nodesOf(cell);
  if (!nodes.length) return `The model did not run: ${outcomeOf(cell.checks[0]).toLowerCase()}.`;
  const having = (...states) => nodes.filter(({ status }) => states.includes(status)).length;
  const parts = [
    [having("fail"), "wrong"],
    [having("pass"), "right"],
    [having("weak", "skip"), "not judged"],
  ];
  const control = cell.fail.some((check) => !isNode(check)) ? " A check of the whole model fails." : "";
  const verdicts = having("pass") === nodes.length ? "each is right" : tally(parts);
  return `${count(nodes.length, "node")}: ${verdicts}.${control}`;
}

// A bar's height is logarithmic, from a thousandth of the budget to a thousand times it.
function barHeight({ status, worst }) {
  if (status !== "pass" && status !== "fail") return 20;
  if (status === "fail" && !(worst > 1)) return 100;
  return Math.min(100, Math.max(4, 50 + (Math.log10(worst ?? 0) * 50) / 3));
}

// The nodes as bars from left to right. In a long model a bar stands for the gravest of a few neighbours.
function nodeStrip(cell) {
  const nodes = nodesOf(cell);
  if (!nodes.length) return null;
  const each = Math.ceil(nodes.length / MOST_BARS);
  const groups = Array.from({ length: Math.ceil(nodes.length / each) }, (_, i) =>
    nodes.slice(i * each, (i + 1) * each),
  );
  const entry = nodes.find(({ status }) => status === "fail");
  function bar(group) {
    const enters = group.includes(entry);
    const check = enters ? entry : gravest(group);
    const title = `${check.node} (${check.op}): ${check.status === "skip" ? check.reason : errorOf(check)}`;
    return h(
      `a.${check.status}`,
      { href: checkLink(check), title, tabindex: -1, class: enters && "entry" },
      h("i", { style: `height: ${barHeight(gravest(group))}%` }),
    );
  }
  return h("div.strip", { "aria-hidden": "true" }, groups.map(bar));
}

const stripLegend = (cells) =>
  legend(
    "Nodes run from left to right. A bar is a node's error on a log scale, and the dashed line its budget.",
    cells.some(({ fail }) => fail.some(isNode)) &&
      h("span", null, h("span.fail.sign", null, "▼"), "The error enters here."),
    cells.some(({ skip, weak }) => skip.length || weak.length) && "Grey and amber nodes were not judged.",
  );

function causeView({ failures, diagnosis }, number) {
  const [first] = failures;
  const names = nodeNames(failures);
  const title = names.length ? count(names.length, `${first.op} node`) : "The whole model";
  return h(
    "div.card.padded.cause",
    null,
    h("h3", null, sign("fail"), title, " · ", outcomeOf(first)),
    facts([
      [
        number === 0 && names.length ? "The error enters at" : "First",
        [link(checkLink(first), first.node), ageTag(first)],
      ],
      ["Error", first.reason === "value" && errorSentence(gravest(failures))],
      [
        "Outputs",
        names.length > 0 &&
          (diagnosis?.reach
            ? sentence(diagnosis.reach)
            : "Not known: the model was not run again with these nodes mended."),
      ],
      ["Smallest shapes", diagnosis?.shrunk],
      ...hintFacts(diagnosis),
      ["As a case", diagnosis?.node_case && h("code", null, diagnosis.node_case)],
    ]),
  );
}

function nodeTable(cell) {
  const all = groupsOf(cell.checks, (check) => check.node).map(gravest);
  const places = new Map(nodeNames(all).map((name, i) => [name, whole(i + 1)]));
  const row = (check) => [
    places.get(check.node) ?? "–",
    [
      sign(check.status),
      link(checkLink(check), check.node),
      ageTag(check),
      small(present([check.status !== "fail" && check.reason, check.remark]).join("; ")),
    ],
    check.op,
    check.dtype || "–",
    check.status === "skip" ? "–" : errorOf(check),
  ];
  const search = h("input", {
    type: "search",
    placeholder: "Name or type  ( / )",
    "aria-label": "Search nodes",
    oninput: draw,
  });
  const shown = { "": "All nodes", fail: "Wrong", "weak skip": "Not judged" };
  const choice = h(
    "select",
    { "aria-label": "Filter nodes", onchange: draw },
    Object.entries(shown).map(([value, text]) => h("option", { value }, text)),
  );
  const target = h("div");
  function draw() {
    const text = search.value.trim().toLowerCase();
    const matches = ({ node, op, status }) =>
      (!choice.value || choice.value.includes(status)) && `${node} ${op}`.toLowerCase().includes(text);
    const found = all.filter(matches);
    const headings = ["Order#", "Node", "Type", "Dtype", "Error / budget#"];
    target.replaceChildren(
      found.length ? table(headings, found, row, { first: 25 }) : h("p.muted", null, "No node matches."),
    );
    fitTables();
  }
  draw();
  return [h("div.filters", null, search, choice), target];
}

// `chosen` is the check that the address names, if it names one.
function modelView(cell, chosen) {
  const check = chosen ?? cell.fail[0];
  const causes = h("div");
  const more = paged(causes, cell.causes, 5, (cause) => causeView(cause, cell.causes.indexOf(cause)));
  const lead = "Each node is judged on the inputs that it really got, so none is blamed for an earlier one's error.";
  const hasSweep = distinct(cell.checks.map(({ point }) => JSON.stringify(point))).length > 1;
  return [
    h("p.lead", null, modelSentence(cell)),
    cell.checks.some(isNode) && h("div.card.padded", null, nodeStrip(cell), stripLegend([cell])),
    causes,
    more,
    check && checkView(check),
    section("nodes", "Nodes in order", lead, nodeTable(cell)),
    hasSweep && sweepSection(cell),
  ];
}
