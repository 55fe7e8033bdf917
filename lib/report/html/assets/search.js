// Finding a layer by its name, module, kind or results; and an input or a weight by name.
/* global html, byId */
/* exported startSearch */

const MOST_MATCHES = 50;

function entriesOf(model) {
  const layers = model.layers.map(({name, module, title, op, outputs}) => ({
    name: module ? `${module}/${name}` : name,
    title,
    choice: {layer: name},
    more: [op, ...outputs.map((output) => output[1])],
  }));
  const tensors = [...model.tensors.values()].filter(({maker}) => maker < 0)
    .map(({name, title}) => ({name, title, choice: {tensor: name}, more: []}));
  return [...layers, ...tensors].map((entry) =>
    ({...entry, words: [entry.name, entry.title, ...entry.more].join(" ").toLowerCase()}));
}

// Every word must occur. What is called just what was typed comes first.
function findEntries(model, query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) {
    return [];
  }
  model.entries = model.entries || entriesOf(model);
  const found = model.entries.filter((entry) => words.every((word) => entry.words.includes(word)));
  const isExact = (entry) => entry.name.toLowerCase() === query.trim().toLowerCase();
  return [...found.filter(isExact), ...found.filter((entry) => !isExact(entry))];
}

function startSearch(report) {
  const [input, list] = byId("search").children;
  let matches = [];
  let active = 0;
  const choose = (entry) => {
    list.hidden = true;
    report.go(entry.choice);
  };
  const draw = () => {
    const rest = matches.length - MOST_MATCHES;
    const remark = matches.length === 0 ? "Nothing matches" : rest > 0 && `and ${rest} more`;
    list.hidden = input.value.trim() === "";
    list.replaceChildren(
      ...matches.slice(0, MOST_MATCHES).map((entry, index) =>
        html("li", {"role": "option", "aria-selected": index === active,
          "pointerdown": () => choose(entry)},
        html("span", {}, entry.name), html("small", {}, entry.title))),
      remark ? html("li", {class: "faint"}, remark) : "");
  };
  const update = () => {
    matches = findEntries(report.model, input.value);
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
