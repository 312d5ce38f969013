// Unpacks the embedded columns into kernels, which hold a cell for each device, which holds checks.

const data = JSON.parse(document.getElementById("data").textContent);

const checks = data.site.map((site, index) => {
  const [stem, point, values, stress, layout, dtype, size] = data.sites[site];
  const [status, reason, remark] = data.outcomes[data.outcome[index]];
  const [node, op, endsName] = data.nodes[data.node[index]] ?? [];
  return {
    index,
    point,
    values,
    layout,
    dtype,
    size,
    status,
    reason,
    remark,
    node,
    op,
    name: endsName ? stem + node : stem,
    stress: Boolean(stress),
    worst: data.worst[index],
    ulp: data.ulp[index],
    unjudged: data.unjudged[index] ?? 0,
    cell: null,
  };
});

const cases = new Map(data.cases.map((item) => [item.name, item]));
const findingsOf = groupBy(data.findings, (finding) => finding.kernel);
const newFailures = new Set(data.new);

// Returns a cell that holds just these checks, also listed by status.
function withChecks(cell, checks) {
  const result = { ...cell, checks, pass: [], fail: [], weak: [], skip: [] };
  for (const check of checks) result[check.status].push(check);
  return result;
}

let unpacked = 0; // the checks are stored cell after cell

function unpackCell(kernel, stored) {
  const findings = kernel.findings.filter(({ device }) => device === stored.device);
  const own = checks.slice(unpacked, unpacked + stored.length);
  unpacked += stored.length;
  const cell = withChecks({ ...stored, kernel, findings, diagnoses: [], worst: checks[stored.worst] }, own);
  cell.causes = stored.causes.map(({ failures, diagnosis }) => ({
    diagnosis,
    failures: failures.map((i) => checks[i]),
  }));
  for (const check of own) check.cell = cell;
  return cell;
}

const kernels = data.kernels.map(({ kernel: stored, verdict, gaps, cells }) => {
  const id = `${stored.case}/${stored.name}`;
  const kernel = { ...stored, id, verdict, gaps, case: cases.get(stored.case), findings: findingsOf.get(id) ?? [] };
  kernel.cells = cells.map((cell) => unpackCell(kernel, cell));
  kernel.isModel = kernel.cells[0]?.checks[0].node != null;
  return kernel;
});
const kernelNamed = new Map(kernels.map((kernel) => [kernel.id, kernel]));
const cells = kernels.flatMap((kernel) => kernel.cells);
const cellOf = (kernel, device) => kernel?.cells.find((cell) => cell.device === device);

for (const stored of data.diagnoses) {
  const cell = cellOf(kernelNamed.get(`${stored.case}/${stored.kernel}`), stored.device);
  const [smallest, nearest] = [checks[stored.smallest], checks[stored.nearest_pass]];
  for (const check of present([smallest, nearest])) check.cell = cell;
  cell?.diagnoses.push({ ...stored, smallest, nearest });
}

const detailOf = (check) => data.details[check.index];
const messageOf = (check) => data.texts[data.messages[check.index]];
const seedOf = (check) => data.seed?.[check.index] ?? data.runs[0].seed;
const twinKey = (check) => `${seedOf(check)}/${check.name}`; // the same on every device that had the same data
const blocked = (item) => item.findings.some((finding) => finding.blocks);
const adviceOf = (diagnosis) => Object.keys(diagnosis?.precision ?? {}).length > 0 && declaration(diagnosis.precision);

// A cell's checks, after those that shrinking its failures added.
function withShrunk(cell) {
  const shrunk = present(cell.diagnoses.map(({ smallest, nearest }) => [smallest, nearest]));
  return groupsOf([...shrunk, ...cell.checks], (check) => check.name).map(([first]) => first);
}

// "new" or "known" for a failure that was compared with a baseline. One that only shrinking found is neither.
function ageOf(check) {
  if (check.status !== "fail" || !check.cell.findings.some((finding) => finding.new)) return null;
  const listed = check.index < data.listed ? check : check.cell.fail.find(({ name }) => name === check.name);
  return listed && (newFailures.has(listed.index) ? "new" : "known");
}

// The new failures come first, and then the easiest to debug.
function failuresOf(cell) {
  const isNew = (check) => newFailures.has(check.index);
  return cell.fail.toSorted(
    (a, b) => isNew(b) - isNew(a) || a.stress - b.stress || !detailOf(a) - !detailOf(b) || a.size - b.size,
  );
}

function replayOf(check) {
  const { kernel, device } = check.cell;
  const template = data.replays[`${seedOf(check)}/${kernel.case.name}/${device}`];
  return data.escapedReplays[check.index] ?? template.replace("\0", () => `${kernel.id}/${check.name}@${device}`);
}

// The checks that pass on one device and fail on another, grouped by who is on which side.
function disagreements(kernel) {
  // Each device gives a model's nodes its own inputs, so they do not compare.
  if (kernel.isModel || kernel.cells.length < 2 || !kernel.cells.some((cell) => cell.fail.length)) return [];
  const having = (twins, status) => twins.filter((check) => check.status === status);
  const splits = groupsOf(
    kernel.cells.flatMap((cell) => cell.checks),
    twinKey,
  )
    .map((twins) => ({ right: having(twins, "pass"), wrong: having(twins, "fail") }))
    .filter(({ right, wrong }) => right.length && wrong.length);
  const names = (side) => side.map((check) => check.cell.device).join();
  return groupsOf(splits, ({ right, wrong }) => `${names(right)}|${names(wrong)}`);
}
