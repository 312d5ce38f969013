// One kernel's page.

function kernelPage(kernel, route) {
  const cell = kernel.cells.find(({ device }) => device === route.get("device")) ?? kernel.cells.find(({ fail }) => fail.length) ?? kernel.cells[0];
  const found = cell ? present(cell.diagnoses.flatMap(({ smallest, nearest }) => [smallest, nearest])) : [];
  const check = cell && ([...found, ...cell.checks].find(({ name }) => name === route.get("check")) ?? firstFailure(cell));
  const tab = (other) => h("a.tab", { href: kernelLink(kernel, other.device), "aria-current": other === cell && "page" }, sign(other.verdict), other.device);
  const splits = disagreements(kernel);
  return [
    h("a.back", { href: overviewLink() }, "← All kernels"),
    h("h1", { tabindex: -1 }, sign(kernel.verdict), h("span", null, h("span.muted", null, `${kernel.case.name} / `), kernel.name)),
    h("p.lead", null, present([kernel.case.title, STATES[kernel.verdict][1]]).join(" · ")),
    kernelFacts(kernel),
    data.gated || kernel.verdict !== "fail" ? findingList(kernel.findings) : null,
    cell ? h("nav.tabs", { "aria-label": "Devices" }, kernel.cells.map(tab)) : h("p", null, whyUnchecked(kernel)),
    cell && [
      h("p.lead", null, cellSentence(cell), distinct(present(cell.checks.map(({ remark }) => remark))).slice(0, 5).map((remark) => h("div", null, remark))),
      check && checkView(check),
      section("sweep", "What passes and what fails", `Each value of the sweep on ${cell.device}. A fraction is the share of its checks that fail.`, sweepView(cell)),
      cell.fail.length > 1 && section("failures", "All failures", null, failureList(cell)),
    ],
    splits.length > 0 && section("differential", "Where devices disagree", "The same check on the same data passes on one device and fails on another.", splitTable(splits.flat())),
    accuracyView(kernel),
    gapsView([kernel]),
    kernel.sources.length > 0 && section("source", "Source", null, kernel.sources.map((name, i) => sourceView(name, i === 0))),
  ];
}

function firstFailure(cell) {
  const first = failuresOf(cell)[0];
  const shrunk = cell.diagnoses.find(({ smallest }) => smallest?.reason === first?.reason && smallest?.stress === first?.stress)?.smallest;
  return shrunk && (detailOf(shrunk) || !detailOf(first)) ? shrunk : first;
}

function kernelFacts(kernel) {
  const text = (value) => (typeof value === "object" ? JSON.stringify(value) : value);
  const listed = (map) => Object.entries(map).map(([name, value]) => `${name} = ${text(value)}`).join(", ");
  const { origin, op, path } = kernel.case;
  return facts([
    ["Case", `${path} (op ${op})`],
    ["Note", kernel.note],
    ["Declared precision", listed(kernel.precision)],
    ["Defines", listed(kernel.defines)],
    ["Expected to fail", kernel.expect === "fail" && `on ${kernel.expect_on.join(", ") || "at least one device"}`],
    ["Origin", /^https?:\/\//.test(origin) ? h("a", { href: origin, rel: "noreferrer" }, origin) : origin],
  ]);
}

function cellSentence(cell) {
  const stressed = cell.fail.filter((check) => check.stress).length;
  const parts = [
    [cell.fail.length - stressed, "wrong on ordinary inputs"],
    [stressed, "wrong under stress"],
    [cell.pass.length, "passed"],
    [cell.weak.length, "weak"],
    [cell.skip.length, "skipped"],
  ];
  return `${count(cell.checks.length, "check")}: ${tally(parts)}${cell.unproven ? `; ${cell.unproven}` : ""}.`;
}

const MEASURED = { f32: "f32 in every step", mixed: "Steps in the tensors' type", declared: "As declared" };
const unjudgedIn = (cell) => cell.pass.reduce((n, check) => n + check.unjudged, 0);

const whyUnchecked = (kernel) =>
  data.missing[kernel.backend] ? `No ${kernel.backend} device: ${data.missing[kernel.backend]}` : "No device ran a check of this kernel.";

function splitTable(splits) {
  const side = (checks) => checks.map((check) => h("div", null, sign(check.status),
    h("a", { href: checkLink(check) }, check.cell.device), " ", h("span.muted", null, check.reason && check.reason !== "value" ? check.reason : share(check.worst))));
  return table(["Check", "The oracle sides with", "Wrong on"], splits.map(({ right, wrong }) => [describe(wrong[0]), side(right), side(wrong)]));
}

function accuracyView(kernel) {
  const cells = kernel.cells.filter((cell) => cell.pass.length);
  const rows = cells.map((cell) => {
    const ordinary = cell.pass.filter((check) => !check.stress);
    return [deviceKey(cell.device), cell.fail.length ? "–" : MEASURED[kernel.measured[cell.device]] ?? "–", whole(cell.pass.length), share(largest(cell.pass, "worst")), share(largest(cell.pass, "rms")), figure(largest(ordinary, "ulp"), 2), figure(largest(cell.pass, "ulp"), 2)];
  });
  return cells.length > 0 && section("accuracy", "Accuracy", "Of the checks that pass. The measured precision is the strictest that they all fit. A ULP is a unit in the last place of a check's largest output.",
    table(["Device", "Measured precision", "Checks#", "Worst / budget#", "RMS / budget#", "ULP, ordinary inputs#", "ULP, all#"], rows),
    h("div.card.padded.pair", null,
      sizePlot(cells, "worst", "Share of the budget", "the worst at each size", share),
      sizePlot(cells, "ulp", "Error in ULP", "the worst at each size", figure)),
  );
}

// Skips, weak checks, unjudged elements and kernels that no device ran, each with its reason.
function gapsView(kernels) {
  const rows = kernels.flatMap((kernel) => {
    const name = (device) => h("a", { href: kernelLink(kernel, device) }, kernel.id);
    if (!kernel.cells.length) return [[[sign("unchecked"), "Not checked"], name(), "–", "–", whyUnchecked(kernel)]];
    return kernel.cells.flatMap((cell) => {
      const row = (state, word, checks, why) => [[sign(state), word], name(cell.device), cell.device, whole(checks.length), why];
      const groups = groupBy([...cell.weak, ...cell.skip], (check) => check.status + check.reason).values();
      const rows = [...groups].map((same) => row(same[0].status, STATES[same[0].status][1], same, same[0].reason));
      const partly = cell.pass.filter((check) => check.unjudged);
      return partly.length ? [...rows, row("weak", "Partly judged", partly, `${count(unjudgedIn(cell), "element")} not judged: ${data.whyUnjudged}`)] : rows;
    });
  });
  return rows.length > 0 && section("gaps", "What was not judged", "These are no evidence either way. A check is weak when its budget is too wide to tell right from wrong.",
    table(["Status", "Kernel", "Device", "Checks#", "Why"], rows));
}

function sourceView(name, open) {
  const text = (data.sources[name] ?? "").trimEnd();
  const numbers = text.split("\n").map((_, i) => i + 1).join("\n");
  return h("details.card", { open: open && "" }, h("summary", null, name),
    h("div.source", { tabindex: 0 }, h("pre.muted", { "aria-hidden": "true" }, numbers), h("pre", null, text)));
}
