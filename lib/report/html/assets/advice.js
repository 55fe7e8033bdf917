// What to keep in float: the advice at the top of the page, and the ranking in place of the layers.
/* global html, byId, plural, toNumber, folded, textColumn, numberColumn */
/* exported showAdvice, rankedLayers, ADVICE_COLUMNS */

const percent = (share) => `${(100 * share).toFixed(1)}%`;

const ADVICE_COLUMNS = [
  {...numberColumn("#", "rank", String), rises: true},
  textColumn("Layer", "name", "name"),
  textColumn("Advice", "advice"),
  numberColumn("Gain, dB", "gain", (gain) => toNumber(gain).toFixed(1)),
  numberColumn("Weights' error", "weightsShare", percent),
  numberColumn("Activations' error", "activationsShare", percent),
  numberColumn("Multiply-adds", "workShare", percent),
];

function rankedLayers(model, {ids, result}) {
  return result.ranking.map((ranked, place) => Object.assign(model.layers[ids[place]], {
    rank: place + 1,
    advice: (ranked.overflows && "keep: overflows") || (ranked.kept && "keep") || "",
    gain: ranked.gain,
    weightsShare: ranked.weights,
    activationsShare: ranked.activations,
    workShare: ranked.multiply_adds,
  }));
}

function showAdvice({facts}, {headline, result}) {
  document.title = `${headline} · ${facts.name || "Layerwalk"}`;
  byId("verdict").append(html("div", {},
    html("div", {class: "headline"}, html("h1", {}, headline),
      html("span", {class: "run"}, `${facts.name}, ${plural(result.samples, "sample")}`)),
    result.notes.map((note) => html("p", {}, note)),
    html("div", {class: "extras"},
      folded("The steps, and the list to paste", byId("verdict-text")))));
}
