// The panel that describes the selected layer, tensor or box, or the model if there is none.
/* global html, byId, figure, plural, outcomeChip, histogram, errorMap, evidenceLines,
   twinTable */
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

function link(report, choice, text) {
  return html("button", {class: "link", click: () => report.go(choice)}, text);
}

// A result leads to its layer, and an input or a weight to itself.
function portList(report, ports, areLinks) {
  const choiceOf = (name, maker) =>
    (maker >= 0 ? {layer: report.model.layers[maker].name, tensor: name} : {tensor: name});
  return ports.length > 0 && html("ul", {class: "ports"}, ports.map(([role, name, type, maker]) =>
    html("li", {},
      areLinks ? link(report, choiceOf(name, maker), name) : html("span", {}, name),
      html("small", {}, role ? `${role}: ${type}` : type))));
}

function layerList(report, ids) {
  const layers = ids.slice(0, MOST_LINKS).map((id) => report.model.layers[id]);
  return ids.length > 0 && html("ul", {class: "ports"},
    layers.map(({name, title}) =>
      html("li", {}, link(report, {layer: name}, name), html("small", {}, title))),
    ids.length > MOST_LINKS && html("li", {class: "faint"}, `and ${ids.length - MOST_LINKS} more`));
}

function culpritCard(culprit) {
  return html("section", {class: "blame"}, html("h3", {}, culprit.estimate ? "Suspect" : "Culprit"),
    factList(evidenceLines(culprit)));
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

// The result that was chosen comes first.
function comparisons(report, names, chosen) {
  const rows = names.map((name) => report.model.rows.get(name)).filter(Boolean);
  rows.sort((a, b) => (b === chosen) - (a === chosen));
  return report.diff && (rows.length > 0 ? rows.map((row) => comparison(report, row)) :
    html("p", {class: "faint"}, "It was not compared."));
}

function layerDetails(report, layer) {
  const {model, diff} = report;
  const id = layer.index;
  const picture = model.pictures.layers;
  const host = picture.hostOf(id);
  const culprits = diff ? diff.culprits.filter(({layers}) => layers[model.index].includes(id)) : [];
  const twins = twinTable(report, layer);
  return [
    html("h2", {}, layer.title, layer.op && html("small", {}, layer.op)),
    html("p", {class: "name", id: "selected-name"}, layer.name),
    layer.module && html("p", {class: "name"}, `in ${layer.module}`),
    layer.source && html("p", {class: "name"}, layer.source),
    host === undefined && html("p", {class: "faint"}, "It is not among the layers that are drawn."),
    section("Descriptors", twins),
    comparisons(report, layer.outputs.map(([, name]) => name), report.row),
    culprits.map(culpritCard),
    section("Descriptor", !twins && factList(layer.fields.map(([name, value, isStated]) =>
      [name, value || "–", isStated]))),
    section("Cost", factList([...layer.facts,
      layer.work === "nan" && ["multiply-adds", "unknown, until --shape fixes the open sizes"]])),
    section("Inputs", portList(report, layer.inputs, true)),
    section("Outputs", portList(report, layer.outputs, false)),
    section("Feeds", layerList(report, model.usersOf(layer))),
    section("Tucked into", host !== undefined && host !== id && layerList(report, [host])),
    section("Tucked in", layerList(report, picture.tuckedInto(id))),
  ];
}

function tensorDetails(report, {name, title, type, users}) {
  return [
    html("h2", {}, title, html("small", {}, type.replace(/, constant$/, ""))),
    html("p", {class: "name", id: "selected-name"}, name),
    report.row && comparison(report, report.row),
    section("Feeds", layerList(report, users)),
  ];
}

function boxDetails(report, {title, lines, ids, index}) {
  return [
    html("h2", {}, title),
    lines.map((line) => html("p", {class: "faint"}, line)),
    report.view === "overview" &&
      html("button", {id: "open-box", click: () => report.go({box: index, view: "layers"})},
        `Open its ${plural(ids.length, "layer")}`),
    section("Layers", layerList(report, ids)),
  ];
}

function modelDetails(report) {
  const {facts} = report.model;
  return [
    html("h2", {}, facts.name || "Network", html("small", {}, facts.format)),
    html("p", {class: "faint"}, "Click a box for its details, and again to open it."),
    section("Inputs", portList(report, facts.inputs, true)),
    section("Outputs", portList(report, facts.outputs, true)),
    section("Properties", factList(facts.properties)),
  ];
}

function showDetails(report, {layer, tensor, box}) {
  const panel = byId("details");
  const hadFocus = panel.contains(document.activeElement);
  panel.replaceChildren(html("div", {}, (layer && layerDetails(report, layer)) ||
    (tensor && tensorDetails(report, tensor)) || (box && boxDetails(report, box)) ||
    modelDetails(report)));
  panel.scrollTop = 0;
  if (hadFocus) {
    panel.focus();
  }
}
