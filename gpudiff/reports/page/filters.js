// The search and the filters of the overview, and which kernels and checks they leave.

const FILTERS = ["search", "status", "device", "op", "dtype"];
const DTYPES = distinct(present(data.sites.map(([, , , , , dtype]) => dtype))).sort();

// `onchange` is called once `filters` has the new value.
function filterControls(filters, onchange) {
  function change({ target }) {
    filters[target.name] = target.value;
    onchange();
  }
  function select(name, values, wordOf = (value) => value) {
    // A pasted address may name what this report lacks. The control must show that it is in force.
    const options = distinct(present([values, filters[name]])).map((value) =>
      h("option", { value, selected: value === filters[name] && "" }, wordOf(value)),
    );
    return h(
      "select",
      { name, "aria-label": `Filter by ${name}`, onchange: change },
      h("option", { value: "" }, `Any ${name}`),
      options,
    );
  }
  const statusWord = (status) => (status === "new" ? "Fails the gate" : (STATES[status]?.word ?? status));
  const search = { type: "search", name: "search", value: filters.search, "aria-label": "Search kernels" };
  return [
    h("input", { ...search, placeholder: "Kernel, device or dtype  ( / )", oninput: change }),
    select("status", [data.gated && "new", Object.keys(STATES)], statusWord),
    select("device", data.devices.map(({ id }) => id).sort()),
    select("op", data.cases.map(({ op }) => op).sort()),
    select("dtype", DTYPES),
  ];
}

// Returns the cell with just the checks that `keep` accepts.
function narrowed(cell, keep) {
  const part = withChecks(cell, cell.checks.filter(keep));
  if (part.checks.length === cell.checks.length) return cell;
  part.narrowed = true;
  if (!part.fail.length) {
    part.verdict = ["pass", "weak"].find((status) => part[status].length) ?? "unchecked";
    part.findings = cell.findings.filter(({ harm }) => !harm);
  }
  return part;
}

const hasDtype = (check, dtype) => check.dtype === dtype || Object.values(check.point).includes(dtype);

// Whether a word is one of a check's values, its pattern or its failure's reason, or part of its node's name or type.
function mentions(check, word) {
  const values = [check.values, check.dtype, check.reason, ...Object.values(check.point)];
  return (
    values.some((value) => typeof value === "string" && value.toLowerCase() === word) ||
    (check.node != null && `${check.node} ${check.op}`.toLowerCase().includes(word))
  );
}

// Each word of a search must be in the names of the kernel or the device, or else picks out checks.
function searched(cell, words, kernelText) {
  const text = `${kernelText} ${cell.device}`.toLowerCase();
  const open = words.filter((word) => DTYPES.includes(word) || !text.includes(word));
  return open.length ? narrowed(cell, (check) => open.every((word) => mentions(check, word))) : cell;
}

function hasStatus(kernel, cells, status) {
  if (status === "new")
    return cells.some(blocked) || kernel.findings.some(({ blocks, device }) => blocks && !cellOf(kernel, device));
  if (["missed", "unchecked"].includes(status) && kernel.verdict === status) return true;
  return cells.some((cell) => cell.verdict === status || (["weak", "skip"].includes(status) && cell[status].length));
}

// Returns a kernel with the cells that the filters leave, or null.
function filtered(kernel, { search, status, device, op, dtype }) {
  if (op && kernel.case.op !== op) return null;
  const words = present(search.toLowerCase().split(/\s+/));
  const text = [kernel.id, kernel.backend, kernel.case.title, kernel.case.op, kernel.note, ...kernel.sources].join(" ");
  const cells = kernel.cells
    .filter((cell) => !device || cell.device === device)
    .map((cell) => (dtype ? narrowed(cell, (check) => hasDtype(check, dtype)) : cell))
    .map((cell) => searched(cell, words, text))
    .filter((cell) => cell.checks.length);
  const byName = !kernel.cells.length && !device && !dtype && words.every((word) => text.toLowerCase().includes(word));
  if (!cells.length && !byName) return null;
  return !status || hasStatus(kernel, cells, status) ? { kernel, cells } : null;
}
