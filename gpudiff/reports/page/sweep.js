// Which checks of a kernel pass and which fail: by value, one by one, and across devices.

function sweepSection(cell) {
  const all = withShrunk(cell);
  const names = distinct(all.flatMap((check) => Object.keys(check.point)));
  const axes = [
    ...names.map((name) => [
      name,
      chips(
        all.filter((check) => name in check.point),
        (check) => check.point[name],
      ),
    ]),
    [
      "ordinary inputs",
      chips(
        all.filter((check) => !check.stress),
        (check) => check.values,
      ),
    ],
    [
      "stress inputs",
      chips(
        all.filter((check) => check.stress),
        (check) => check.values,
      ),
    ],
    ["layout", chips(all, (check) => check.layout)],
  ];
  const shrunk = all.length > cell.checks.length ? ", with the checks that shrinking added" : "";
  const lead =
    `Each value on ${cell.device}${shrunk}. ` +
    `A filled value always fails; a fraction is the share of its judged checks that do.`;
  return section("sweep", "What passes and what fails", lead, h("div.card.padded", null, facts(axes)));
}

function chips(checks, valueOf) {
  const groups = groupsOf(checks, (check) => spelt(valueOf(check))).map((same) => ({ value: valueOf(same[0]), same }));
  groups.sort((a, b) => (a.value > b.value) - (a.value < b.value));
  const list = h("span.chips");
  return groups.length > 0 && [list, paged(list, groups, 150, chip)];
}

function chip({ value, same }) {
  const failures = same.filter((check) => check.status === "fail");
  const example = failures.find(detailOf) ?? failures[0] ?? same.find((check) => check.status === "pass") ?? same[0];
  const judged = same.filter(({ status }) => status === "pass" || status === "fail").length;
  const some = failures.length > 0 && failures.length < judged;
  const title = `${whole(failures.length)} of ${count(judged, "judged check")} fail`;
  return h(
    `a.chip.${example.status}`,
    { href: checkLink(example), class: some && "some", title },
    sign(example.status),
    spelt(value),
    some && small(`${failures.length}/${judged}`),
  );
}

function failuresSection(cell) {
  const row = (check) => [
    [link(checkLink(check), describe(check)), ageTag(check), detailOf(check) && product(detailOf(check).shape) > 1 && tag("heat map")],
    check.stress ? "stress" : "ordinary",
    check.reason,
    share(check.worst),
  ];
  const headings = ["Check", "Inputs", "Reason", "Error / budget#"];
  return (
    cell.fail.length > 1 &&
    section("failures", "All failures", null, table(headings, failuresOf(cell), row, { first: 8 }))
  );
}

const DISAGREEMENT = "The same check on the same data passes on one device and fails on another.";

function disagreementSection(kernel) {
  const splits = disagreements(kernel).flat();
  const verdict = (check) =>
    h("div", null, sign(check.status), link(checkLink(check), check.cell.device), " ", muted(errorOf(check)));
  const row = ({ right, wrong }) => [describe(wrong[0]), right.map(verdict), wrong.map(verdict)];
  return (
    splits.length > 0 &&
    section(
      "differential",
      "Where devices disagree",
      DISAGREEMENT,
      table(["Check", "Right on", "Wrong on"], splits, row, { first: 6 }),
    )
  );
}
