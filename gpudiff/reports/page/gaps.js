// What was not judged, and why.

const unjudgedIn = (cell) => sum(cell.pass, (check) => check.unjudged);

const kernelGap = (kernel, why) => ({ state: "unchecked", kernel, checks: [], why });

// What the plan leaves out, on every device.
function planGaps(kernel) {
  const { left_out: leftOut, drawn } = kernel.case;
  const wasQuick = data.runs.some(({ effort }) => effort === "quick");
  const remedy = wasQuick ? "`--effort quick` does not try to" : "Widen the sweep, or leave out `max`";
  const reasons = [
    leftOut.length > 0 && `The case's \`where\` leaves out ${leftOut.join(", ")}`,
    drawn.length > 0 && `The given inputs lack ${drawn.join(", ")}, so those were drawn at random`,
    kernel.uncrossed.length > 0 && `No check goes beyond ${kernel.uncrossed.join(" or ")}. ${remedy}`,
  ];
  return present(reasons).map((why) => kernelGap(kernel, why));
}

function cellGaps(cell) {
  const { kernel, device } = cell;
  const gap = (state, checks, why, word) => checks.length > 0 && { state, word, kernel, device, checks, why };
  const unproven = groupsOf([...cell.weak, ...cell.skip], (check) => check.status + check.reason);
  const elements = `${count(unjudgedIn(cell), "element")} not judged: ${data.words.unjudged}`;
  const { notCompared } = data.words;
  return present([
    unproven.map((same) => gap(same[0].status, same, same[0].reason)),
    gap(
      "weak",
      cell.pass.filter((check) => check.unjudged),
      elements,
      "Partly judged",
    ),
    gap(
      "weak",
      cell.pass.filter((check) => check.remark === notCompared),
      notCompared,
      "Partly judged",
    ),
  ]);
}

function gapRow({ state, word, kernel, device, checks, why }) {
  const ops = distinct(present(checks.map((check) => check.op)));
  return [
    h("span.nowrap", null, sign(state), word ?? STATES[state].word),
    link(checks.length ? checkLink(checks[0]) : kernelLink(kernel), kernel.id),
    device ?? "–",
    checks.length ? whole(checks.length) : "–",
    [withCode(why ?? ""), small(ops.join(", "))],
  ];
}

function gapsSection(kernels) {
  const gaps = [
    ...kernels
      .toSorted((a, b) => !b.cells.length - !a.cells.length)
      .flatMap((kernel) => kernel.gaps.map((why) => kernelGap(kernel, why))),
    ...kernels.flatMap((kernel) => kernel.cells).flatMap(cellGaps),
    ...kernels.flatMap(planGaps),
  ];
  return (
    gaps.length > 0 &&
    section(
      "gaps",
      "What was not judged",
      `None of this is evidence either way. ${TERMS.weak}`,
      table(["Status", "Kernel", "Device", "Checks#", "Why"], gaps, gapRow, { first: kernels.length > 1 ? 8 : 40 }),
    )
  );
}
