// The heat map, the histogram and the plot of error against size.

const FIRST_OVER = data.edges.indexOf(1) + 1; // the first bin that is over budget
const binName = (bin) =>
  bin === 0 ? "exact" : bin < data.edges.length ? `up to ${share(data.edges[bin])} of the budget` : `over ${share(data.edges.at(-1))} the budget, or not a number`;

// Inside the budget is faint, and over it is strong: the step shows in any colour vision.
function paint(bin) {
  const over = bin >= FIRST_OVER;
  const part = over ? (bin - FIRST_OVER) / (data.edges.length - FIRST_OVER) : bin / (FIRST_OVER - 1);
  const [from, to] = over ? ["--hot-low", "--hot-high"] : ["--cool-low", "--cool-high"];
  return `color-mix(in oklab, var(${to}) ${Math.round(part * 100)}%, var(${from}))`;
}

const chart = (width, height, label, ...children) =>
  svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label }, children);
const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);
const captioned = (title, note, ...children) =>
  h("figure", null, h("figcaption", null, h("b", null, title), " ", h("span.muted", null, note)), children);

function heatMap({ heat, shape, output, wrong }) {
  const columns = shape.at(-1) ?? 1;
  const rows = shape.slice(0, -1).reduce((a, b) => a * b, 1);
  const [left, width, height] = [44, 412, 150];
  const [across, down] = [width / (heat[0]?.length || 1), height / heat.length];
  const cells = heat.flatMap((line, y) =>
    [...line].map((letter, x) => {
      const bin = letter.charCodeAt(0) - 97;
      const box = { x: left + x * across, y: 4 + y * down, width: across, height: down };
      const attributes = { ...box, class: bin >= FIRST_OVER ? "cell over" : "cell", style: `fill: ${paint(bin)}` };
      return svg("rect", attributes, svg("title", null, binName(bin)));
    }),
  );
  const pooled = heat.length < rows || heat[0]?.length < columns;
  const ramp = (first, last) =>
    h("span.ramp", null, Array.from({ length: last - first }, (_, i) => h("i", { style: `background: ${paint(first + i)}` })));
  return captioned(
    `Where ${output}[${shape.join(", ")}] is wrong`,
    pooled ? "each cell shows its worst element" : "one cell for each element",
    chart(460, 176, `Heat map: ${whole(wrong)} of ${count(rows * columns, "element")} over budget`,
      cells,
      label(left - 6, 14, "end", "0"),
      rows > 1 && label(left - 6, height + 3, "end", rows - 1),
      label(left, height + 20, "start", "0"),
      label(left + width / 2, height + 20, "middle", shape.length > 2 ? "last axis across, the others down" : "last axis"),
      columns > 1 && label(left + width, height + 20, "end", columns - 1),
    ),
    h("p.legend", null, h("span", null, ramp(0, FIRST_OVER), "inside the budget"), h("span", null, ramp(FIRST_OVER, data.edges.length + 1), "over it")),
  );
}

const edgeName = (edge) => (edge < 1e3 ? share(edge) : `1e${Math.round(Math.log10(edge))}`);

function histogram({ histogram: bins }) {
  const [step, floor, reach] = [448 / bins.length, 154, 124];
  const scale = reach / Math.log1p(Math.max(...bins, 1));
  const bars = bins.map((number, bin) => {
    const [x, height] = [6 + bin * step, Math.log1p(number) * scale];
    return [
      number > 0 && [
        svg("rect", { x: x + 2, y: floor - height, width: step - 4, height, rx: 2, class: "column", style: `fill: ${paint(bin)}` },
          svg("title", null, `${count(number, "element")}: ${binName(bin)}`)),
        label(x + step / 2, floor - height - 4, "middle", number < 1e4 ? number : `${Math.round(number / 1e3)}k`),
      ],
      bin < data.edges.length && label(x + (bin ? step : step / 2), floor + 16, "middle", bin ? edgeName(data.edges[bin]) : "0"),
    ];
  });
  const edge = 6 + FIRST_OVER * step;
  return captioned("Elements by error", "as a share of the budget; heights are logarithmic",
    chart(460, 176, "Histogram of error over budget",
      svg("line", { x1: 6, x2: 454, y1: floor, y2: floor, class: "grid" }),
      svg("line", { x1: edge, x2: edge, y1: 2, y2: floor, class: "budget" }),
      label(edge - 5, 11, "end", "budget"),
      bars,
    ),
  );
}

// Devices differ by shape as well as by colour.
const SHAPES = ["m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0", "m-3-3h6v6h-6z", "m0-4 4 7h-8z", "m0-4.5 4.5 4.5-4.5 4.5-4.5-4.5z", "m-4 0h8m-4-4v8", "m0 4 4-7h-8z"];

function marks(device, places) {
  const n = data.devices.findIndex(({ id }) => id === device) % SHAPES.length;
  const d = distinct(places.map(([x, y]) => `M${Math.round(x)} ${Math.round(y)}${SHAPES[n]}`)).join("");
  return svg("path", { d, class: `marks series${n}` });
}

const deviceKey = (device) => h("span.key", null, svg("svg", { viewBox: "0 0 12 12", "aria-hidden": "true" }, marks(device, [[6, 6]])), device);

// Whole powers of ten that hold the values, at most six of them labelled.
function logAxis(values, from, to) {
  const logs = values.map(Math.log10);
  const low = Math.floor(logs.reduce((a, b) => Math.min(a, b)));
  const high = Math.max(low + 1, Math.ceil(logs.reduce((a, b) => Math.max(a, b))));
  const powers = Array.from({ length: high - low + 1 }, (_, i) => low + i);
  const ticks = powers.filter((power) => power % Math.ceil(powers.length / 6) === 0).map((power) => 10 ** power);
  return { ticks, at: (value) => from + ((Math.log10(value) - low) / (high - low)) * (to - from) };
}

// The largest `key` at each size, on each device. Exact and negligible errors share a line below the axis.
function sizePlot(cells, key, title, note, format) {
  const series = cells.map((cell) => {
    const bySize = groupBy(cell.pass.filter((check) => check[key] != null), (check) => Math.max(check.size, 1));
    return [cell.device, [...bySize].map(([size, checks]) => [size, largest(checks, key)])];
  });
  const points = series.flatMap(([, points]) => points);
  if (!points.length) return null;
  const [left, right, zero] = [56, 440, 186];
  const x = logAxis(points.map(([size]) => size), left + 8, right);
  const negligible = largest(points, 1) / 1e5;
  const y = logAxis([1, ...points.map(([, value]) => value).filter((value) => value > negligible)], 164, 14);
  const rule = (at, text, style) => [svg("line", { x1: left, x2: right + 8, y1: at, y2: at, class: style }), label(left - 6, at + 4, "end", text)];
  return captioned(title, note,
    chart(460, 226, `${title}, against the size of the inputs`,
      y.ticks.map((tick) => rule(y.at(tick), format(tick), key === "worst" && tick === 1 ? "budget" : "grid")),
      rule(zero, "≈ 0", "grid"),
      x.ticks.map((tick) => label(x.at(tick), zero + 19, "middle", figure(tick))),
      label((left + right) / 2, zero + 36, "middle", "elements in the inputs"),
      series.map(([device, points]) => marks(device, points.map(([size, value]) => [x.at(size), value > negligible ? y.at(value) : zero]))),
    ),
  );
}
