// The findings, in the order that reports/findings.py gave them: the most harmful first.

const KINDS = {
  "new failure": "the baseline has no failure of this kind",
  spread: "more checks fail than in the baseline",
  worse: "a known failure grew",
  drift: "it passes, but its error grew",
  "known failure": "the baseline has it too",
  "not caught": "a known bug that no check finds",
  weak: "no check can tell right from wrong",
  "coverage lost": "fewer checks are judged than before",
  unsure: "a change that other data may explain",
  incident: "a device failed, and no check is to blame",
};

function findingLink(finding) {
  const kernel = kernelNamed.get(finding.kernel);
  if (!kernel) return null;
  if (finding.kind === "failure" || finding.check == null) return kernelLink(kernel, finding.device);
  return checkLink(checks[finding.check]);
}

function findingItem(finding) {
  const { kind, harm, hint, message, kernel, device, blocks } = finding;
  const [size, condition] = withTimesSign(harm).split(", ");
  const href = findingLink(finding);
  const subject = [h("b", null, href ? link(href, kernel) : kernel), kernel && device && " on ", device];
  const kindTag = h("span.tag", { class: blocks && "loud", title: KINDS[kind] }, kind);
  return h(
    "li",
    { class: blocks && "blocks" },
    h(
      "div.harm",
      null,
      size && h("b", { title: size.includes("ULP") && TERMS.ulp }, size),
      condition && h("small", { title: condition.includes("stress") && TERMS.stress }, condition),
      !size && kindTag,
    ),
    h(
      "div",
      null,
      size && data.gated && kindTag,
      subject,
      (kernel || device) && ": ",
      muted(message),
      hint && h("small.clipped", { title: hint }, withCode(hint)),
    ),
  );
}

function findingList(findings) {
  if (!findings.length) return null;
  const list = h("ol.findings");
  const more = paged(list, findings, 15, findingItem);
  return h("div.card", null, list, more);
}

// The findings, with their order and just those terms that they use.
function findingsSection() {
  const { findings } = data;
  if (!findings.length) return null;
  const says = (word) => findings.some(({ harm }) => harm.includes(word));
  const kinds = distinct(findings.map(({ kind }) => kind)).filter((kind) => kind in KINDS);
  const several = findings.filter(({ harm }) => harm).length > 1;
  const order =
    `memory faults and races, errors on ordinary inputs, crashes, errors under stress, ` +
    `errors below ${data.slight}× the budget${says("unharmed") ? " or that leave a model's outputs unharmed" : ""}`;
  return section(
    "findings",
    [several ? "Findings, by harm" : "Findings", says("budget") && small(TERMS.budget)],
    null,
    findingList(findings),
    legend(
      several && `${data.gated ? "What fails the gate is first. " : ""}The order: ${order}.`,
      says("ULP") && TERMS.ulp,
      says("stress") && TERMS.stress,
      kinds.map((kind) => h("span", null, h("b", null, kind), `: ${KINDS[kind]}.`)),
    ),
  );
}
