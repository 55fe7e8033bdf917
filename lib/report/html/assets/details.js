// The panel that describes the selected layer, or the model if there is none.
/* global html, byId, figure, plural, outcomeChip, histogram, errorMap */
/* exported showDetails */

const MOST_LINKS = 40;

function factList(pairs) {
  const given = pairs.filter((pair) => pair && pair[1]);
  return given.length > 0 && html("dl", {}, given.map(([name, value, isStated = true]) =>
    [html("dt", {}, name), html("dd", {class: isStated ? "" : "faint"}, value)]));
}

function section(title, body) {
  return body && html("section", {}, html("h3", {}, title), body);
}

function layerLink(report, id, text) {
  return html("button", {class: "link", click: () => report.select(id)}, text);
}

function portList(report, ports, areLinks) {
  return ports.length > 0 && html("ul", {class: "ports"}, ports.map(([role, name, type, maker]) =>
    html("li", {},
      areLinks && maker >= 0 ? layerLink(report, maker, name) : html("span", {}, name),
      html("small", {}, role ? `${role}: ${type}` : type))));
}

function layerList(report, ids) {
  const {layers} = report.model;
  return ids.length > 0 && html("ul", {class: "ports"},
    ids.slice(0, MOST_LINKS).map((id) =>
      html("li", {}, layerLink(report, id, layers[id].name), html("small", {}, layers[id].title))),
    ids.length > MOST_LINKS && html("li", {class: "faint"}, `and ${ids.length - MOST_LINKS} more`));
}

// The evidence is the command's own: a label, or as many spaces, and then its text.
function culpritCard(culprit) {
  const lines = culprit.evidence.split("\n").filter(Boolean);
  return html("section", {class: "blame"}, html("h3", {}, culprit.estimate ? "Suspect" : "Culprit"),
    factList(lines.map((line) => [line.slice(2, 10).trim(), line.slice(10)])));
}

function statisticsTable(sides, labels) {
  const lines = [
    ["type", (side) => side.dtype + (side.decoded ? ", decoded" : "")],
    ["shape", (side) => side.shape.join("×") || "scalar"],
    ["min", (side) => figure(side.min, 5)],
    ["mean", (side) => figure(side.mean, 5)],
    ["max", (side) => figure(side.max, 5)],
    sides.some((side) => side && side.nan) && ["NaN", (side) => String(side.nan)],
    sides.some((side) => side && side.infinite) && ["infinite", (side) => String(side.infinite)],
  ].filter(Boolean);
  return html("table", {class: "statistics"},
    html("tr", {}, html("th"), labels.map((label, side) => sides[side] && html("th", {}, label))),
    lines.map(([name, spell]) =>
      html("tr", {}, html("th", {}, name),
        sides.map((side) => side && html("td", {}, spell(side))))));
}

function errorTiles(row, isAudit) {
  const tiles = [
    ["relative L2", row.error], ["own error", isAudit ? null : row.own],
    ["max error", row.maxError], ["SQNR, dB", row.sqnr],
    ["added, dB", row.addedSqnr], ["saturated", row.saturated],
  ];
  return html("div", {class: "tiles"}, tiles.map(([name, value]) =>
    value !== null && html("div", {}, html("b", {}, figure(value)), html("small", {}, name))));
}

function whatIsMissing(row, isAudit) {
  if (!row.summary) {
    return "Only the tensors with the most error have charts.";
  }
  if (!row.summary.bins.some(Boolean)) {
    return "Only statistics were recorded, so there are no charts.";
  }
  const couldMap = isAudit && row.outcome !== "not_comparable" && !row.sides[0];
  return couldMap && "Only the tensors with the most error are replayed for a map.";
}

function comparison(report, row) {
  const isAudit = report.diff.sides.length === 1;
  const labels = isAudit ? ["reference", "run"] : ["a", "b"];
  const where = [
    (report.diff.samples > 1 || row.sample > 0) && `sample ${row.sample}`,
    row.iteration && `iteration ${row.iteration}`,
    row.values > 1 &&
      `of ${plural(row.values, "value")} ${row.blamed ? "the first to be wrong" : "the worst"}`,
  ].filter(Boolean).join(", ");
  return html("section", {class: "comparison"},
    html("h3", {}, html("span", {class: "name"}, row.tensor), outcomeChip(row.outcome)),
    row.partner !== row.tensor &&
      html("p", {class: "faint"}, `In b: ${row.partner}, paired by ${row.pairedBy}`),
    [where, row.reason].map((text) => text && html("p", {class: "faint"}, text)),
    errorTiles(row, isAudit),
    row.summary && row.summary.map && errorMap(row.summary.map),
    row.summary && histogram(row.summary, labels),
    statisticsTable(row.sides, labels),
    whatIsMissing(row, isAudit) && html("p", {class: "faint"}, whatIsMissing(row, isAudit)));
}

function layerDetails(report, id) {
  const {model, diff} = report;
  const layer = model.layers[id];
  const rows = layer.outputs.map(([, name]) => model.rows.get(name)).filter(Boolean);
  const host = model.picture.hostOf(id);
  const culprits = diff ? diff.culprits.filter(({layers}) => layers[model.index].includes(id)) : [];
  return [
    html("h2", {}, layer.title, layer.op && html("small", {}, layer.op)),
    html("p", {class: "name", id: "selected-name"}, layer.name),
    host === undefined && html("p", {class: "faint"}, "It is outside the part that is drawn."),
    rows.map((row) => comparison(report, row)),
    diff && rows.length === 0 && html("p", {class: "faint"}, "Its results were not compared."),
    culprits.map(culpritCard),
    section("Descriptor", factList(layer.fields.map(([name, value, isStated]) =>
      [name, value || "–", isStated]))),
    section("Cost", factList(layer.facts)),
    section("Inputs", portList(report, layer.inputs, true)),
    section("Outputs", portList(report, layer.outputs, false)),
    section("Feeds", layerList(report, model.users.get(id) || [])),
    section("Tucked into", host !== undefined && host !== id && layerList(report, [host])),
    section("Tucked in", layerList(report, model.picture.tuckedInto(id))),
  ];
}

function modelDetails(report) {
  const {facts} = report.model;
  return [
    html("h2", {}, facts.name || "Network", html("small", {}, facts.format)),
    html("p", {class: "faint"}, "Click a layer for its details."),
    section("Inputs", portList(report, facts.inputs, true)),
    section("Outputs", portList(report, facts.outputs, true)),
    section("Properties", factList(facts.properties)),
  ];
}

function showDetails(report, id) {
  const parts = id === undefined ? modelDetails(report) : layerDetails(report, id);
  byId("details").replaceChildren(html("div", {}, parts));
  byId("details").scrollTop = 0;
}
