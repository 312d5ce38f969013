// Releases of one device side by side: the kernels on which they differ.

// What must be equal for two releases to agree: the failing checks, or a model's types of failing node.
function signatureOf(cell) {
  if (!cell.fail.length) return cell.verdict;
  return distinct(cell.fail.map((check) => check.op ?? check.name))
    .sort()
    .join();
}

function familyView(releases) {
  const onReleases = (kernel) => present(releases.map(({ id }) => cellOf(kernel, id)));
  const ran = kernels.filter((kernel) => onReleases(kernel).length > 1);
  const differing = ran.filter((kernel) => distinct(onReleases(kernel).map(signatureOf)).length > 1);
  const rows = differing.map((kernel) => ({ kernel, cells: onReleases(kernel) })).sort(byUrgency);
  const { family } = releases[0];
  const verb = differing.length === 1 ? "differs" : "differ";
  const verdict = `${whole(differing.length)} of ${count(ran.length, "kernel")} ${verb}`;
  return (
    ran.length > 0 && [
      h("p", null, h("b", null, family), `: ${verdict} among ${count(releases.length, "release")}.`),
      rows.length > 0 && matrix(rows, "Kernel"),
    ]
  );
}

function releasesSection() {
  const views = present(
    groupsOf(devicesInOrder, ({ family }) => family)
      .filter((same) => same.length > 1)
      .map(familyView),
  );
  const lead =
    "These are the kernels whose verdict, or whose failing checks, are not the same in every release. " +
    "A device with no version in its name is the installed one.";
  return views.length > 0 && section("releases", "Releases side by side", lead, views);
}
