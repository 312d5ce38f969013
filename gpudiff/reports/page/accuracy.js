// How accurate a kernel's passing checks are. Devices are only ever compared on the checks that they share.

const ROUNDING_ULP = 0.5; // no smaller error is better: a correctly rounded result has this much
const ALIKE = 1.25; // typical errors within this factor count as equal
const FEWEST_FOR_GROWTH = 12; // checks

const hasUlp = (check) => check.ulp != null && check.ulp < UNBOUNDED;

// The geometric mean of the checks' errors in ULP.
const typicalUlp = (checks) =>
  Math.exp(sum(checks, ({ ulp }) => Math.log(Math.max(ulp, ROUNDING_ULP))) / checks.length);

// Compares a cell with the reference, on the checks that pass on both.
function compareWith(reference, cell) {
  const twins = new Map(reference.pass.filter(hasUlp).map((check) => [twinKey(check), check]));
  const shared = cell.pass.filter((check) => hasUlp(check) && twins.has(twinKey(check)));
  const [own, theirs] = [typicalUlp(shared), typicalUlp(shared.map((check) => twins.get(twinKey(check))))];
  return { cell, shared: shared.length, own, theirs, ratio: own / theirs };
}

function bestSentence(comparisons) {
  const ranked = comparisons.filter(({ shared }) => shared).sort((a, b) => a.ratio - b.ratio);
  if (ranked.length < 2)
    return comparisons.length > 1 && "These devices share no passing check, so they cannot be compared.";
  const [best, last] = [ranked[0], ranked.at(-1)];
  const equals = ranked.filter(({ ratio }) => ratio <= best.ratio * ALIKE).map(({ cell }) => cell.device);
  if (equals.length === ranked.length)
    return `On the passing checks that they share, ${listOf(equals)} are equally accurate.`;
  return (
    `On the passing checks that they share, ${listOf(equals)} ${equals.length > 1 ? "are" : "is"} the most accurate: ` +
    `the error of ${last.cell.device} is ${figure(last.ratio / best.ratio, 2)} times as large.`
  );
}

// Sets the third of the checks where a variable is smallest against the third where it is largest.
function growthWith(name, checks) {
  const valueOf = (check) => check.point[name];
  const sorted = checks.filter((check) => Number.isInteger(valueOf(check))).sort((a, b) => valueOf(a) - valueOf(b));
  if (sorted.length < FEWEST_FOR_GROWTH) return null;
  const third = Math.floor(sorted.length / 3);
  const [upTo, from] = [valueOf(sorted[third - 1]), valueOf(sorted.at(-third))];
  const low = typicalUlp(sorted.filter((check) => valueOf(check) <= upTo));
  const high = typicalUlp(sorted.filter((check) => valueOf(check) >= from));
  return upTo < from && { name, upTo, from, low, high, ratio: high / low };
}

// The dtypes at a point, such as "W=f16". Errors in different ones do not compare.
const dtypesAt = ({ point }) =>
  Object.entries(point)
    .filter(([, value]) => /^(b?f\d|[iu]?q\d|mxfp|nvfp|half$|float$)/.test(value))
    .map(([name, value]) => `${name}=${value}`)
    .join(" ");

function growthSentence(cell) {
  const ordinary = cell.pass.filter((check) => hasUlp(check) && !check.stress);
  const [alike = [], ...others] = groupsOf(ordinary, dtypesAt).sort((a, b) => b.length - a.length);
  const growths = present(Object.keys(alike[0]?.point ?? {}).map((name) => growthWith(name, alike)));
  if (!growths.length) return null;
  const { name, upTo, from, low, high, ratio } = growths.sort((a, b) => b.ratio - a.ratio)[0];
  const place = `On ${cell.device}${others.length ? ` with ${dtypesAt(alike[0])}` : ""}`;
  if (ratio < 2) return `${place}, the typical error at large sizes is less than twice that at small ones.`;
  return (
    `${place}, the error grows most with ${name}: ${figure(low, 2)} ULP where ${name} ≤ ${whole(upTo)}, ` +
    `and ${figure(high, 2)} ULP where ${name} ≥ ${whole(from)}.`
  );
}

// The precision is measured on passing checks, so it says nothing of a device on which some fail.
const measuredOn = (cell) => !cell.fail.length && MEASURED[cell.kernel.measured[cell.device]];

// No column may set errors on different checks against each other, so the reference has none of its own.
function accuracyTable(comparisons, reference) {
  const ulps = (value) => (Number.isNaN(value) ? "–" : `${figure(value, 2)} ULP`);
  const start = (cell) => [deviceKey(cell), measuredOn(cell) || "–"];
  if (comparisons.length === 1) {
    const row = ({ cell, shared, own }) => [...start(cell), whole(shared), ulps(own)];
    return table(["Device", "Measured precision", "Checks#", "Typical error#"], comparisons, row);
  }
  const row = ({ cell, shared, own, theirs }) =>
    cell === reference
      ? [...start(cell), muted("the reference"), "–", "–"]
      : [...start(cell), whole(shared), ulps(own), ulps(theirs)];
  const headings = [
    `Checks shared with ${reference.device}#`,
    "Typical error on those#",
    "The reference's error on those#",
  ];
  return table(["Device", "Measured precision", ...headings], comparisons, row);
}

function failuresSentence(kernel) {
  const parts = kernel.cells
    .filter(({ fail }) => fail.length)
    .map(({ fail, device }) => `${count(fail.length, "failure")} on ${device}`);
  return parts.length > 0 && `This leaves out ${listOf(parts)}.`;
}

function accuracySection(kernel) {
  const passing = kernel.cells.filter((cell) => cell.pass.length);
  if (!passing.length) return null;
  const reference = passing.reduce((most, cell) => (cell.pass.length > most.pass.length ? cell : most));
  const comparisons = passing.map((cell) => compareWith(reference, cell));
  return section(
    "accuracy",
    "Accuracy of the checks that pass",
    present([failuresSentence(kernel), bestSentence(comparisons), growthSentence(reference)]).join(" "),
    accuracyTable(comparisons, reference),
    legend(
      "The measured precision is the strictest that all the checks fit.",
      TERMS.ulp,
      "The typical error is the geometric mean of each check's largest, counted as at least half a ULP.",
    ),
    h(
      "div.card.padded.pair",
      null,
      sizePlot(passing, { field: "worst", title: "Share of the budget", format: share, negligible: 1e-5 }),
      sizePlot(passing, { field: "ulp", title: "Error in ULP", format: figure, negligible: 0.01 }),
    ),
  );
}
