// The devices: what each amounts to, what happened to it, and what it is.

// The releases of one device stand together, from the oldest to the newest, and then the installed one.
const devicesInOrder = groupsOf(data.devices, ({ family }) => family).flatMap((same) =>
  same.toSorted((a, b) => !a.release - !b.release || a.id.localeCompare(b.id, "en", { numeric: true })),
);

// An id that may break after each colon.
const deviceName = (id) => id.split(/(?<=:)/).map((part) => [part, h("wbr")]);

function deviceSummary() {
  const cellsOn = groupBy(cells, (cell) => cell.device);
  const words = {
    fail: "failing",
    caught: "failing as expected",
    weak: "weak",
    pass: "passing",
    unchecked: "not checked",
  };
  function summarise({ id }) {
    const own = cellsOn.get(id) ?? [];
    const counts = Object.keys(words).map((state) => [own.filter(({ verdict }) => verdict === state).length, state]);
    const incidents = data.incidents.filter(({ device }) => device === id).length;
    return { id, counts, incidents, failing: counts[0][0], blocking: own.filter(blocked).length };
  }
  function item({ id, counts, incidents, blocking }) {
    const shares = counts
      .filter(([number]) => number)
      .map(([number, state]) => h(`i.${state}`, { style: `flex: ${number}` }));
    return h(
      "li",
      null,
      link(address({ device: id, section: "kernels" }), deviceName(id)),
      data.gated && blocking > 0 && tag(`${whole(blocking)} new`, true),
      incidents > 0 && tag(count(incidents, "incident")),
      h("div.shares", null, shares),
      small(tally(counts.map(([number, state]) => [number, words[state]])) || "nothing ran"),
    );
  }
  const summaries = devicesInOrder.map(summarise).sort((a, b) => b.blocking - a.blocking || b.failing - a.failing);
  const list = h("ul.devices");
  const more = paged(list, summaries, 12, item);
  return summaries.length > 0 && section("by-device", "Kernels by device", null, h("div.card", null, list, more));
}

// Those that fail the run are among the findings.
function incidentsSection() {
  const notes = data.incidents.filter(({ fails }) => !fails);
  const lead = "These happened to a device. No check is to blame, and they do not fail the run.";
  const row = ({ device, message }) => [device, message];
  return notes.length > 0 && section("incidents", "Incidents", lead, table(["Device", "What happened"], notes, row));
}

function optionsOf({ paths, devices, keyword, only, inputs, releases, failed }) {
  const repeated = (option, values) => present([values]).map((value) => `${option} ${value}`);
  const options = { "--device": devices, "--with": releases, "-k": keyword, "--inputs": inputs, "--only": only };
  const given = Object.entries(options).flatMap(([option, values]) => repeated(option, values));
  return [...paths, ...given, ...(failed ? ["--failed"] : [])].join(" ");
}

function runsSection() {
  const deviceRow = ({ id, name, driver, hardware, sampled, quirks }) => [
    deviceName(id),
    [
      name,
      tag(hardware ? "GPU" : "no GPU"),
      sampled && small("A simulator: it gets a few small checks of each kernel"),
    ],
    driver,
    quirks.join("; ") || "–",
  ];
  const runRow = ({ started, seconds, seed, effort, shard, selection }) => [
    started || "–",
    `${figure(seconds)} s`,
    String(seed),
    effort,
    shard ?? "–",
    optionsOf(selection),
  ];
  return section(
    "devices",
    "Devices and runs",
    Object.entries(data.versions)
      .map((pair) => pair.join(" "))
      .join(" · "),
    table(["Device", "Name", "Driver", "Quirks"], devicesInOrder, deviceRow),
    table(["Started", "Took#", "Seed#", "Effort", "Shard", "Selection"], data.runs, runRow),
  );
}
