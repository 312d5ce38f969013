// One check in full.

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

const outcomeOf = (check) =>
  check.status === "fail" ? (REASONS[check.reason] ?? check.reason) : STATES[check.status].word;
const errorOf = (check) => (check.status === "fail" && check.reason !== "value" ? check.reason : share(check.worst));

function ageTag(check) {
  const age = ageOf(check);
  return age && tag(age, age === "new" && blocked(check.cell));
}

const UNSHRUNK = "Not found. A run with many failures shrinks only some, so try this kernel alone, with `-k`.";

const isUnshrunk = ({ cell, node, reason }) =>
  !node && !["compile", "timeout"].includes(reason) && !cell.diagnoses.some(({ smallest }) => smallest);

function checkView(check) {
  const { cell } = check;
  const [detail, message, failed] = [detailOf(check), messageOf(check), check.status === "fail"];
  const diagnosis = failed && !check.node ? cell.diagnoses.find(({ reason }) => reason === check.reason) : undefined;
  const { smallest, nearest } = diagnosis ?? {};
  const linkTo = (other, comparedWith) =>
    other && other !== check && link(checkLink(other), describe(other, comparedWith));
  const hasWorse = failed && !check.node && cell.worst.name !== check.name;
  return h(
    "div.card.padded",
    { id: "check" },
    h(
      "h3",
      null,
      sign(check.status),
      outcomeOf(check),
      ageTag(check),
      !check.node && tag(check.stress ? "under stress" : "on ordinary inputs"),
      smallest === check && tag("smallest found"),
    ),
    facts([
      ["Node", check.node && `${check.node} (${check.op})`],
      ["Check", describe(check)],
      ["Remark", check.remark],
      ["Why", !failed && check.reason],
      [
        "Error",
        check.worst != null && [errorSentence(check, detail), small(TERMS.budget, check.stress && ` ${TERMS.stress}`)],
      ],
      ["Not judged", check.unjudged > 0 && count(check.unjudged, "element")],
      ...hintFacts(diagnosis),
      ["Smallest", failed && isUnshrunk(check) ? muted(withCode(UNSHRUNK)) : linkTo(smallest)],
      ["Nearest pass", linkTo(nearest, smallest ?? check)],
      ["Most harmful", hasWorse && [linkTo(cell.worst), muted(`: ${withTimesSign(cell.harm)}`)]],
      ["Message", message && h("pre.message", { tabindex: message.includes("\n") && 0 }, message)],
      ["Replay", copyable(replayOf(check))],
    ]),
    detail && product(detail.shape) > 1 && h("div.pair", null, heatMap(detail), histogram(detail)),
    detail && worstElements(detail),
    !detail &&
      check.reason === "value" &&
      h("p.muted", null, "Only the smallest few failures keep their elements. Replay this one to get its heat map."),
  );
}

// The rows for a diagnosis's hints, where the one that advises a precision stands apart.
function hintFacts(diagnosis) {
  const hints = diagnosis?.hints ?? [];
  const advice = hints.find((hint) => hint.includes("`precision:"));
  const line = (hint) => h("div.hint", null, withCode(hint));
  return [
    ["Hints", hints.filter((hint) => hint !== advice).map(line)],
    ["Advice", advice && line(advice)],
  ];
}

function errorSentence(check, detail) {
  const multiple = `at worst ${share(check.worst)}${check.worst > 1 ? "" : " of"} the budget`;
  const worst = check.worst >= UNBOUNDED ? "at worst beyond any multiple of the budget" : multiple;
  return detail ? `${whole(detail.wrong)} of ${count(product(detail.shape), "element")} wrong, ${worst}` : worst;
}

function copyable(text) {
  const code = h("code", null, text);
  function copy({ target }) {
    getSelection().selectAllChildren(code); // where the clipboard is refused, the user can still copy it
    navigator.clipboard?.writeText(text).then(
      () => (target.textContent = "Copied"),
      () => {},
    );
  }
  return h("div.command", null, code, h("button", { type: "button", onclick: copy }, "Copy"));
}

function worstElements({ output, elements }) {
  const exact = (value) => (Number.isSafeInteger(value) ? String(value) : figure(value, 9));
  function row({ index, expected, actual, budget }) {
    const over = Math.abs(actual - expected) / budget;
    const name = `${output}[${index.join(", ")}]`;
    return [name, exact(expected), exact(actual), `± ${figure(budget, 2)}`, Number.isNaN(over) ? "–" : share(over)];
  }
  const headings = ["Worst elements", "Expected#", "Actual#", "Budget#", "Error / budget#"];
  return elements.length > 0 && h("div.elements", null, table(headings, elements, row, { first: 4 }));
}
