// A layer beside its partner in the other file, field by field.
/* global html */
/* exported twinTable, partnerOf */

const LONGEST_FUSION = 4; // Layers that another file may have as one.
const LONGEST_LINK = 26;

// Results are paired, and not layers. So this goes on to the first result that is, crosses over,
// and looks back for a layer of the same kind. Failing that, one of the same name will do.
function partnerOf(model, other, layer) {
  let last = layer;
  for (let step = 0; step < LONGEST_FUSION && last && !model.rowOf(last); step++) {
    const users = model.usersOf(last);
    last = users.length === 1 && model.layers[users[0]];
  }
  const row = last && model.rowOf(last);
  const across = row && other.makerOf(other.nameIn(row));
  let candidate = across;
  for (let step = 0; step < LONGEST_FUSION && candidate; step++) {
    if (candidate.title === layer.title) {
      return candidate;
    }
    candidate = other.layers[candidate.inputs.find((input) => input[3] >= 0)?.[3]];
    candidate = candidate && !other.rowOf(candidate) && candidate;
  }
  const namesake = other.named.get(layer.name);
  return namesake?.title === layer.title ? namesake : across;
}

// Nothing, unless there are two files and the layer has a partner.
function twinTable(report, layer) {
  const {model, models} = report;
  const other = models[1 - model.index];
  const partner = other && partnerOf(model, other, layer);
  if (!partner) {
    return null;
  }
  const pair = model.index === 0 ? [layer, partner] : [partner, layer];
  const fields = pair.map(({title, fields}) => new Map([["kind", [title, true]],
    ...fields.map(([name, value, isStated]) => [name, [value || "–", isStated]])]));
  const lines = [...new Set(fields.flatMap((side) => [...side.keys()]))].map((name) => {
    const values = fields.map((side) => side.get(name) || ["", false]);
    const differs = fields.every((side) => side.has(name)) && values[0][0] !== values[1][0];
    return {name, values, differs};
  });
  const heading = (own, side) => html("th", {}, `${"ab"[side]}: `, own === layer ? "this" :
    html("button", {
      class: "link partner", title: own.name, click: () => report.go({layer: own.name}, other),
    }, own.name.length > LONGEST_LINK ? `…${own.name.slice(1 - LONGEST_LINK)}` : own.name));
  const line = ({name, values, differs}) => html("tr", {class: differs ? "differs" : ""},
    html("th", {}, name),
    values.map(([value, isStated]) => html("td", {class: isStated ? "" : "faint"}, value)));
  const isNotable = ({values}) => values.some((own) => own[1]);
  const rest = lines.filter((own) => !isNotable(own));
  return html("div", {},
    html("table", {class: "twins"}, html("tr", {}, html("th"), pair.map(heading)),
      lines.filter(isNotable).map(line)),
    rest.length > 0 && html("details", {}, html("summary", {}, `${rest.length} at their defaults`),
      html("table", {class: "twins"}, rest.map(line))));
}
