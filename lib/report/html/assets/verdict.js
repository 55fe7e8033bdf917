// The top of the page: the verdict and what it rests on, or a model's totals.
/* global html, byId, plural, outcomeChip, OUTCOMES */
/* exported showVerdict, showTotals, evidenceLines, folded */

const CULPRITS_IN_VIEW = 2;

// Of a run's options, those that the other does not have.
function runLine(side, label, other) {
  const options = side.options.filter((option) => !other || !other.options.includes(option));
  const words = [side.backend, side.version, options.length > 0 && `(${options.join(", ")})`,
    side.model && `on ${side.model}`];
  return html("span", {class: "run", title: `Run ${side.name}. ${side.cpu}`},
    html("b", {}, label), words.filter(Boolean).join(" "));
}

function folded(summary, ...body) {
  return html("details", {}, html("summary", {}, summary), body);
}

function coverage(report) {
  const {diff} = report;
  const chips = Object.keys(OUTCOMES).reverse().map((outcome) => {
    const count = diff.rows.filter((row) => row.outcome === outcome).length;
    return count > 0 && outcomeChip(outcome, `${count} `);
  });
  const within = (index) => (diff.sides.length === 2 ? ` in ${"ab"[index]}` : "");
  const replays = diff.sides.map((side, index) =>
    side.replayed > 0 && `${side.replayed} of ${side.layers} layers${within(index)}`);
  const facts = [
    `${plural(diff.compared, "tensor")} compared in ${plural(diff.samples, "sample")}`,
    ...diff.sides.map((side, index) =>
      side.unmatchedCount > 0 && `${side.unmatchedCount} only${within(index)}`),
    (replays.some(Boolean) || diff.rows.every((row) => row.own === null)) &&
      `replayed ${replays.filter(Boolean).join(" and ") || "no layers"}`,
    report.models.some((model) => model.facts.outline) && "drawn without the model",
  ];
  return html("p", {class: "coverage"}, chips, facts.filter(Boolean).join(" · "));
}

// The evidence is the command's own: a label, or as many spaces, and then its text.
function evidenceLines({evidence}) {
  return evidence.split("\n").filter(Boolean)
    .map((line) => line.match(/^ {0,2}(\S*) *(.*)$/).slice(1));
}

// All that follows the measurements: the cause, the optimiser pass, and what to do.
function causeOf(culprit) {
  const lines = evidenceLines(culprit);
  const measures = ["", "layer", "layers", "source", "also", "tensor", "where", "worst", "size"];
  const start = lines.findIndex(([label]) => !measures.includes(label));
  const lead = {pass: "Pass: ", cure: "Cure: ", untried: "Untried: "};
  return (start < 0 ? [] : lines.slice(start))
    .map(([label, text]) => (lead[label] || "") + text).join(" · ");
}

function showVerdict(report) {
  const {diff} = report;
  const word = diff.differ ? "differ" : "agree";
  const isAudit = diff.sides.length === 1;
  const omitted = [diff.unjudged, diff.leftOut].filter(Boolean).join("; ");
  const subject = diff.differ ? plural(diff.culprits.length, "culprit") :
    `${plural(diff.compared, "tensor")} compared${omitted && `; not judged: ${omitted}`}`;
  const culprits = diff.culprits.map((culprit) =>
    html("button", {class: "culprit", click: () => report.showCulprit(culprit)},
      html("span", {}, culprit.headline), html("small", {}, causeOf(culprit))));
  const rest = culprits.slice(CULPRITS_IN_VIEW);
  const unmatched = diff.sides.map((side, index) => side.unmatchedCount > 0 && html("p", {},
    html("b", {}, `Only in ${"ab"[index]}: `), side.unmatched.join(", "),
    side.unmatchedCount > side.unmatched.length && ", …"));
  document.title = `${word}: ${subject} · ${report.models[0].facts.name || "Layerwalk"}`;
  byId("verdict").append(html("div", {class: word},
    html("div", {class: "headline"},
      html("h1", {}, html("span", {class: "word"}, word), " ", subject),
      diff.sides.map((side, index) =>
        runLine(side, isAudit ? "run" : "ab"[index], diff.sides[1 - index]))),
    culprits.slice(0, CULPRITS_IN_VIEW),
    rest.length > 0 && folded(`${rest.length} more`, rest),
    diff.tokens && html("p", {id: "tokens"}, `Tokens: ${diff.tokens}`),
    html("div", {class: "extras"}, coverage(report),
      diff.notes.length > 0 &&
        folded(plural(diff.notes.length, "note"), diff.notes.map((note) => html("p", {}, note))),
      unmatched.some(Boolean) && folded("Not compared", unmatched),
      folded("As text", byId("verdict-text")))));
}

function showTotals({facts}) {
  document.title = `${facts.name || "Network"} · Layerwalk`;
  byId("verdict").append(html("div", {class: "headline"},
    html("h1", {}, facts.name || "Network"),
    facts.totals.map(([name, value]) =>
      html("span", {class: "total"}, html("b", {}, value), name))));
}
