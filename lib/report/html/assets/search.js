// Finding a layer by its name, its kind or one of its results.
/* global html, byId */
/* exported startSearch */

const MOST_MATCHES = 50;

// Every word must occur. A layer whose name is just what was typed comes first.
function findLayers(layers, query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const found = words.length === 0 ? [] : layers.filter((layer) => {
    layer.words = layer.words || [layer.name, layer.title, layer.op,
      ...layer.outputs.map(([, name]) => name)].join(" ").toLowerCase();
    return words.every((word) => layer.words.includes(word));
  });
  const isExact = (layer) => layer.name.toLowerCase() === query.trim().toLowerCase();
  return [...found.filter(isExact), ...found.filter((layer) => !isExact(layer))];
}

function startSearch(report) {
  const [input, list] = byId("search").children;
  let matches = [];
  let active = 0;
  const choose = (layer) => {
    list.hidden = true;
    report.select(layer.index);
  };
  const draw = () => {
    const rest = matches.length - MOST_MATCHES;
    const remark = matches.length === 0 ? "Nothing matches" : rest > 0 && `and ${rest} more`;
    list.hidden = input.value.trim() === "";
    list.replaceChildren(
      ...matches.slice(0, MOST_MATCHES).map((layer, index) =>
        html("li", {"role": "option", "aria-selected": index === active,
          "pointerdown": () => choose(layer)},
        html("span", {}, layer.name), html("small", {}, layer.title))),
      remark ? html("li", {class: "faint"}, remark) : "");
  };
  const update = () => {
    matches = findLayers(report.model.layers, input.value);
    active = 0;
    draw();
  };
  input.addEventListener("input", update);
  input.addEventListener("focus", update);
  input.addEventListener("blur", () => {
    list.hidden = true;
  });
  input.addEventListener("keydown", (event) => {
    const step = {ArrowDown: 1, ArrowUp: -1}[event.key];
    const count = Math.min(matches.length, MOST_MATCHES);
    if (step && count > 0) {
      event.preventDefault();
      active = (active + step + count) % count;
      draw();
      list.children[active].scrollIntoView({block: "nearest"});
    } else if (event.key === "Enter" && count > 0) {
      choose(matches[active]);
    }
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== input) {
      event.preventDefault();
      input.focus();
    }
  });
}
