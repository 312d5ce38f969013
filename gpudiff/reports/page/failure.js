// One check in full, and which values of the sweep pass and fail.

const REASONS = {
  imprecise: "Errors far above a correct kernel's, though each is inside its budget",
  overflow: "A step overflows, though the result is in range",
  value: "Wrong values",
  nonfinite: "NaN or infinity where the answer is finite",
  unwritten: "Part of the output is never written",
  overrun: "Memory outside a tensor is touched",
  "input-changed": "An input is changed",
  unstable: "The result differs between runs",
  race: "A data race",
  crash: "The driver crashed",
  timeout: "The kernel timed out",
  compile: "The kernel does not compile",
};

function checkView(check) {
  const detail = detailOf(check);
  const failed = check.status === "fail";
  const diagnosis = failed && check.cell.diagnoses.find(({ reason }) => reason === check.reason);
  const link = (other) => other && other !== check && h("a", { href: checkLink(other) }, describe(other));
  const message = messageOf(check);
  return h("div.card.padded", { id: "check" },
    h("h3", null, sign(check.status), failed ? REASONS[check.reason] ?? check.reason : STATES[check.status][1],
      tag(check.stress ? "under stress" : "on ordinary inputs"),
      diagnosis?.smallest === check && tag("smallest found")),
    facts([
      ["Check", describe(check)],
      ["Remark", check.remark],
      ["Why", !failed && check.reason],
      ["Error", check.worst != null && errorSentence(check, detail)],
      ["Not judged", check.unjudged > 0 && count(check.unjudged, "element")],
      ["Hints", diagnosis?.hints?.length && diagnosis.hints.map((hint) => h("div.hint", null, hint))],
      ["Smallest", link(diagnosis?.smallest)],
      ["Nearest pass", link(diagnosis?.nearest)],
      ["Message", message && h("pre.message", { tabindex: message.includes("\n") && 0 }, message)],
      ["Replay", copyable(replayOf(check))],
    ]),
    detail && [h("div.pair", null, heatMap(detail), histogram(detail)), worstElements(detail)],
    !detail && check.reason === "value" && h("p.muted", null, "Only the smallest few failures keep their elements. Replay this one to get its heat map."),
  );
}

function errorSentence(check, detail) {
  const worst = check.worst >= 1e30 ? "without bound" : `at worst ${share(check.worst)} of the budget`.replace("× of", "×");
  const size = detail?.shape.reduce((a, b) => a * b, 1);
  return detail ? `${whole(detail.wrong)} of ${count(size, "element")} wrong, ${worst}` : worst;
}

function copyable(command) {
  const code = h("code", null, command);
  function copy({ target }) {
    getSelection().selectAllChildren(code);
    navigator.clipboard?.writeText(command).then(() => (target.textContent = "Copied"), () => {});
  }
  return h("div.command", null, code, h("button", { type: "button", onclick: copy }, "Copy"));
}

function worstElements({ output, elements }) {
  const exact = (value) => (Number.isSafeInteger(value) ? String(value) : figure(value, 9));
  const rows = elements.map(({ index, expected, actual, budget }) => {
    const over = Math.abs(actual - expected) / budget;
    return [`${output}[${index.join(", ")}]`, exact(expected), exact(actual), `± ${figure(budget, 2)}`, Number.isNaN(over) ? "–" : share(over)];
  });
  return rows.length > 0 && h("div.elements", null, table(["Worst elements", "Expected#", "Actual#", "Budget#", "Error / budget#"], rows));
}

function sweepView(cell) {
  const names = distinct(cell.checks.flatMap((check) => Object.keys(check.point)));
  const axis = (name, checks, value) => [name, [...groupBy(checks, value)].sort(([a], [b]) => (a > b) - (a < b))];
  const axes = [
    ...names.map((name) => axis(name, cell.checks.filter((check) => name in check.point), (check) => check.point[name])),
    axis("ordinary inputs", cell.checks.filter((check) => !check.stress), (check) => check.values),
    axis("stress inputs", cell.checks.filter((check) => check.stress), (check) => check.values),
    axis("layout", cell.checks, (check) => check.layout),
  ];
  const chips = (groups) => {
    const list = h("span.chips");
    return [list, paged(list, groups, 150, sweepChip)];
  };
  return h("div.card.padded", null, facts(axes.map(([name, groups]) => [name, groups.length && chips(groups)])));
}

function sweepChip([value, checks]) {
  const failures = checks.filter((check) => check.status === "fail");
  const example = failures.find(detailOf) ?? failures[0] ?? checks.find((check) => check.status === "pass") ?? checks[0];
  const some = failures.length > 0 && failures.length < checks.length;
  return h(`a.chip.${example.status}`, { href: checkLink(example), class: some && "some", title: `${whole(failures.length)} of ${count(checks.length, "check")} fail` },
    sign(example.status), String(value), some && h("small", null, `${failures.length}/${checks.length}`));
}

function failureList(cell) {
  const rows = failuresOf(cell).map((check) => [
    [h("a", { href: checkLink(check) }, describe(check)), detailOf(check) && tag("heat map")],
    check.stress ? "stress" : "ordinary",
    check.reason,
    share(check.worst),
  ]);
  return table(["Check", "Inputs", "Reason", "Error / budget#"], rows);
}
