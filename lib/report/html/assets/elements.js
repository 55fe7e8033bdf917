// Making elements, and spelling numbers. A string child is always text, and never markup.
/* exported html, svg, byId, figure, quantity, plural, toNumber, range, outcomeChip, OUTCOMES,
   numberIn, makeButton, isPress */

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name, value);
    } else {
      element.setAttribute(name, value);
    }
  }
  for (const child of children.flat(Infinity)) {
    if (child) {
      element.append(child);
    }
  }
  return element;
}

// An attribute whose value is a function is a listener. Empty children are left out.
function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function byId(id) {
  return document.getElementById(id);
}

function numberIn(element, attribute) {
  return Number(element.getAttribute(attribute));
}

// For a shape in a picture. Whoever listens for its clicks also listens for isPress().
function makeButton(element, label) {
  fill(element, {"tabindex": 0, "role": "button", "aria-label": label}, []);
}

function isPress({key}) {
  return key === "Enter" || key === " ";
}

function range(start, end) {
  return Array.from({length: end - start}, (_, index) => start + index);
}

// JSON has no infinities, so they come as words. What is unknown is NaN.
function toNumber(value) {
  if (typeof value === "number") {
    return value;
  }
  return {"inf": Infinity, "-inf": -Infinity}[value] || NaN;
}

function figure(value, digits = 3) {
  const number = toNumber(value);
  const size = Math.abs(number);
  if (!Number.isFinite(number)) {
    return Number.isNaN(number) ? "–" : `${number < 0 ? "-" : ""}∞`;
  }
  const isPlain = size === 0 || (size >= 1e-3 && size < 1e6);
  return isPlain ? String(Number(number.toPrecision(digits))) : number.toExponential(digits - 1);
}

function quantity(value) {
  const number = toNumber(value);
  const power = Math.min(4, Math.floor(Math.log10(number) / 3));
  if (!(power > 0)) {
    return number === 0 ? "" : figure(number);
  }
  return `${(number / 1000 ** power).toFixed(1)} ${" kMGT"[power]}`;
}

function plural(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

// From the best to the worst.
const OUTCOMES = {
  identical: "identical",
  close: "within rounding",
  tie: "tie",
  not_comparable: "not comparable",
  inherited: "inherited",
  quantised: "own error",
  wrong: "wrong",
};

function outcomeChip(outcome, prefix = "") {
  return html("span", {class: `chip ${outcome}`}, prefix + OUTCOMES[outcome]);
}
