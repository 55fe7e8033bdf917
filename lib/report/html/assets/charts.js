// The histograms of a tensor's two sides, and the map of where they differ.
/* global html, svg, figure, range, toNumber */
/* exported histogram, errorMap */

const CHART_WIDTH = 320;
const LEVELS = 35; // Of a map's letters.
const LEVELS_IN_A_DECADE = 7;

function chart(className, height, ...children) {
  return svg("svg", {class: className, viewBox: `0 0 ${CHART_WIDTH} ${height}`}, children);
}

// Heights are square roots, or the tails, where faults show, could not be seen.
function histogram(summary, labels) {
  const height = 84;
  const most = Math.max(...summary.bins.flatMap((bins) => bins || []));
  if (!(most > 0)) {
    return null;
  }
  const steps = summary.bins.map((bins, side) => {
    const width = bins && CHART_WIDTH / bins.length;
    const tops = bins && bins.map((count) => `V${height * (1 - Math.sqrt(count / most)) + 2}`);
    const d = bins && `M0,${height + 2}${tops.join(`h${width}`)}h${width}V${height + 2}`;
    return bins && svg("path", {class: `side${side}`, d});
  });
  const [lowest, highest] = [summary.lowest, summary.highest].map(toNumber);
  const ticks = [[0, "start"], [0.5, "middle"], [1, "end"]].map(([share, anchor]) =>
    svg("text", {"x": share * CHART_WIDTH, "y": height + 16, "text-anchor": anchor},
      figure(lowest * (1 - share) + highest * share)));
  const keys = labels.map((label, side) =>
    summary.bins[side] && html("span", {class: `key side${side}`}, label));
  return html("figure", {class: "histogram"},
    html("figcaption", {}, "Values", html("small", {}, "height: √count"), keys),
    chart("chart", height + 20, steps, ticks));
}

// The indexes that one of `count` cells covers along an axis, as a slice.
function cellSpan(cell, count, size) {
  const [first, end] = [cell, cell + 1].map((edge) => Math.ceil(edge * size / count));
  return end === first + 1 ? `${first}` : `${first}:${end}`;
}

// The most that a cell of this level is off by.
function errorAt(map, level) {
  return map.peak * 10 ** ((level - LEVELS) / LEVELS_IN_A_DECADE);
}

function errorShade(level) {
  return {class: "off", style: `--share: ${Math.round(100 * (level / LEVELS) ** 2)}%`};
}

function errorCell(map, letter, area, spans) {
  const level = parseInt(letter, LEVELS + 1);
  const shade = level > 0 ? errorShade(level) : {class: letter === "!" ? "unbounded" : "exact"};
  const size = letter === "!" ? "not finite" : `up to ${figure(errorAt(map, level), 2)}`;
  const slice = map.shape.map((_, axis) => spans[axis] || ":").join(", ");
  return svg("rect", {...shade, ...area},
    svg("title", {}, `[${slice}]: ${level === 0 ? "equal" : size}`));
}

function errorGrid(map, left) {
  const {rows, rowAxis, columnAxis, shape} = map;
  const width = (CHART_WIDTH - left) / rows[0].length;
  const height = Math.min(18, 176 / rows.length);
  const cells = rows.map((letters, row) => [...letters].map((letter, column) =>
    errorCell(map, letter, {x: left + column * width, y: row * height, width, height}, {
      [rowAxis]: cellSpan(row, rows.length, shape[rowAxis]),
      [columnAxis]: cellSpan(column, letters.length, shape[columnAxis]),
    })));
  const foot = rows.length * height;
  const label = (x, y, anchor, text) => svg("text", {x, y, "text-anchor": anchor}, text);
  return chart("chart lw grid", foot + 18, cells,
    label(left, foot + 13, "start", "0"),
    label((left + CHART_WIDTH) / 2, foot + 13, "middle", `axis ${columnAxis}`),
    label(CHART_WIDTH, foot + 13, "end", String(shape[columnAxis] - 1)),
    rows.length > 1 && [
      label(left - 6, 9, "end", "0"),
      foot > 40 && label(left - 6, foot / 2 + 4, "end", `axis ${rowAxis}`),
      label(left - 6, foot - 1, "end", String(shape[rowAxis] - 1))]);
}

// A strip for each axis that the grid does not have.
function errorStrips(map, left) {
  return range(0, map.columnAxis)
    .filter((axis) => axis !== map.rowAxis && map.shape[axis] > 1)
    .map((axis) => {
      const letters = [...map.profiles[map.columnAxis - axis]];
      const width = (CHART_WIDTH - left) / letters.length;
      return chart("chart lw strip", 18,
        svg("text", {"x": left - 6, "y": 13, "text-anchor": "end"}, `axis ${axis}`),
        letters.map((letter, cell) =>
          errorCell(map, letter, {x: left + cell * width, y: 3, width, height: 12},
            {[axis]: cellSpan(cell, letters.length, map.shape[axis])})));
    });
}

function errorMap(map) {
  const left = 42;
  const isUnbounded = map.rows.some((letters) => letters.includes("!"));
  if (map.peak === 0 && !isUnbounded) {
    return null;
  }
  const ramp = svg("svg", {class: "lw ramp", viewBox: "0 0 70 8"},
    range(0, 7).map((step) =>
      svg("rect", {...errorShade((step + 1) * LEVELS / 7), x: step * 10, width: 10, height: 8})));
  return html("figure", {class: "map"},
    html("figcaption", {}, "Where they differ",
      isUnbounded && html("span", {class: "key unbounded"}, "not finite"),
      map.peak > 0 && html("span", {class: "scale"},
        figure(errorAt(map, 0), 1), ramp, figure(map.peak, 2))),
    errorGrid(map, left), errorStrips(map, left));
}
