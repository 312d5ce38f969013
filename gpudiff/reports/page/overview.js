// The first page: what does the most harm, on which device, and whether it is new.

let overviewAddress = address({}); // with the filters that the user last set
const onlyModels = cells.length > 0 && cells.every(({ kernel }) => kernel.isModel);

function overviewPage(route) {
  const unknown = route.get("kernel");
  return [
    unknown && notice(`This report has no kernel ${unknown}.`),
    h("h1", { tabindex: -1 }, sign(data.clean ? "pass" : "fail"), data.headline),
    h("p.lead", null, totals()),
    data.unused.map((line) => notice(withCode(`${line}.`))),
    h(
      "div.summary",
      { class: !onlyModels && data.findings.length > Math.max(3, Math.min(data.devices.length, 12)) && "beside" },
      findingsSection(),
      !onlyModels && deviceSummary(),
    ),
    incidentsSection(),
    modelsSection(),
    releasesSection(),
    kernelsSection(route),
    adviceSection(),
    splitsSection(),
    gapsSection(kernels),
    runsSection(),
  ];
}

function totals() {
  const total = (status, among = cells) => sum(among, (cell) => cell[status].length);
  const expected = total(
    "fail",
    cells.filter(({ verdict }) => verdict === "caught"),
  );
  const parts = [
    [total("pass"), "passed"],
    [total("fail") - expected, "failed"],
    [expected, "failed as expected"],
    [total("weak"), "weak"],
    [total("skip"), "skipped"],
  ];
  const subjects = onlyModels ? count(data.cases.length, "model") : count(kernels.length, "kernel");
  const scale = `${count(data.listed, "check")} of ${subjects} on ${count(data.devices.length, "device")}`;
  const unchecked = kernels.filter(({ verdict }) => verdict === "unchecked").length;
  const notChecked = `${count(unchecked, onlyModels ? "runtime" : "kernel")} not checked`;
  return [
    data.listed ? `${scale}: ${tally(parts)}. ` : `${scale}. `,
    unchecked > 0 && [link(address({ section: "gaps" }), notChecked), ". "],
    !data.gated && !data.clean && "With no baseline, nothing is marked as new.",
  ];
}

function modelsSection() {
  const ran = cells
    .filter(({ kernel }) => kernel.isModel)
    .sort((a, b) => !a.fail.length - !b.fail.length || byUrgency(a, b));
  const item = (cell) =>
    h(
      "li",
      null,
      h(
        "div",
        null,
        sign(cell.verdict),
        link(kernelLink(cell.kernel, cell.device), `${cell.kernel.case.name} on ${cell.device}`),
        small(modelSentence(cell)),
      ),
      nodeStrip(cell),
    );
  const list = h("ul.models");
  const more = paged(list, ran, 8, item);
  return (
    ran.length > 0 && section("models", "Models, node by node", null, h("div.card", null, list, more), stripLegend(ran))
  );
}

function adviceSection() {
  const advised = cells
    .toSorted(byUrgency)
    .flatMap((cell) => distinct(present(cell.diagnoses.map(adviceOf))).map((advice) => ({ cell, advice })));
  const row = ({ cell, advice }) => [
    link(kernelLink(cell.kernel, cell.device), cell.kernel.id),
    cell.device,
    h("code", null, advice),
  ];
  const lead =
    "These errors fit the roundings of a lower precision than the case allows. If that is meant, declare it.";
  return (
    advised.length > 0 &&
    section(
      "advice",
      "Failures that fit a looser precision",
      lead,
      table(["Kernel", "Device", "Declaration"], advised, row, { first: 8 }),
    )
  );
}

function splitsSection() {
  const splits = kernels
    .map((kernel) => ({ kernel }))
    .sort(byUrgency)
    .flatMap(({ kernel }) => disagreements(kernel));
  const side = (checks) => checks.map((check) => h("div", null, sign(check.status), check.cell.device));
  function row(same) {
    const [{ right, wrong }] = same;
    return [link(checkLink(wrong[0]), wrong[0].cell.kernel.id), whole(same.length), side(right), side(wrong)];
  }
  const headings = ["Kernel", "Checks#", "Right on", "Wrong on"];
  return (
    splits.length > 0 &&
    section("differential", "Where devices disagree", DISAGREEMENT, table(headings, splits, row, { first: 8 }))
  );
}
