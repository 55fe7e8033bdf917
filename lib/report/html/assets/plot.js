// Error along the network: a line for all of it, and a stalk for what each layer made itself.
/* global html, svg, byId, figure, range, toNumber */
/* exported Plot */

const PLOT = {height: 150, left: 46, right: 14, top: 16, foot: 26, zero: 16};

class Plot {
  constructor(rows, isAudit, onSelect) {
    this.rows = rows;
    this.isAudit = isAudit;
    this.onSelect = onSelect;
    const sizes = rows.flatMap((row) => [row.error, row.own].map(toNumber))
      .filter((size) => size > 0 && size < Infinity);
    const powers = sizes.map(Math.log10);
    this.high = Math.ceil(powers.reduce((a, b) => Math.max(a, b), -4));
    const least = Math.floor(powers.reduce((a, b) => Math.min(a, b), this.high - 3));
    this.low = Math.max(least, this.high - 16);
    this.readout = html("span", {class: "readout"});
    this.holder = html("div", {class: "holder"});
    byId("plot").append(
      html("div", {class: "toolbar"}, html("h2", {}, "Error along the network"),
        !isAudit && html("span", {class: "key total"}, "all"),
        html("span", {class: "key own"}, "own, after replay"),
        html("span", {class: "key wrong"}, "wrong")),
      this.holder, this.readout);
    this.draw();
    window.addEventListener("resize", () => this.draw());
  }

  xOf(index) {
    return PLOT.left + (this.width - PLOT.left - PLOT.right) * (index + 0.5) / this.rows.length;
  }

  // Zero has a line of its own, below the logarithmic scale.
  yOf(value) {
    const bottom = PLOT.height - PLOT.foot;
    const share = (Math.log10(toNumber(value)) - this.low) / (this.high - this.low);
    const room = bottom - PLOT.zero - PLOT.top;
    return value === 0 ? bottom : bottom - PLOT.zero - room * Math.max(0, Math.min(1.04, share));
  }

  grid() {
    const step = Math.ceil((this.high - this.low) / 5);
    const powers = range(this.low, this.high + 1)
      .filter((power) => (this.high - power) % step === 0);
    const levels = [[0, "0"], ...powers.map((power) => [10 ** power, power ? `1e${power}` : "1"])];
    const foot = (x, anchor, text) =>
      svg("text", {x, "y": PLOT.height - 7, "text-anchor": anchor}, text);
    return [
      levels.map(([value, label]) => [
        svg("path",
          {class: "rule", d: `M${PLOT.left},${this.yOf(value)}H${this.width - PLOT.right}`}),
        svg("text", {"x": PLOT.left - 6, "y": this.yOf(value) + 4, "text-anchor": "end"}, label)]),
      foot(PLOT.left, "start", "inputs"),
      foot(this.width / 2, "middle", "relative L2 error of each tensor"),
      foot(this.width - PLOT.right, "end", "outputs")];
  }

  draw() {
    this.width = this.holder.clientWidth;
    const pointsOf = (rows, key) => rows.filter((row) => row[key] !== null)
      .map((row) => [this.xOf(row.index).toFixed(1), this.yOf(row[key]).toFixed(1)]);
    // Shapes and indices agree whatever happens around them, and would tear the line to shreds.
    const numeric = this.rows.filter((row) => row.outcome !== "identical" ||
      !row.sides.some((side) => side && /int(32|64)|bool/.test(side.dtype)));
    const total = pointsOf(this.isAudit ? [] : numeric, "error").join(" ");
    const ownKey = this.isAudit ? "error" : "own";
    const own = pointsOf(this.rows, ownKey);
    const stalks = (points) => points.map(([x, y]) => `M${x},${this.yOf(0)}V${y}`).join("");
    const wrong = this.rows.filter((row) => row.outcome === "wrong");
    const rings = wrong.map((row) => svg("circle", {class: "wrong", r: 6, cx: this.xOf(row.index),
      cy: this.yOf(toNumber(row.own) > 0 ? row.own : row.error || "inf")}));
    this.cursor = svg("path", {class: "cursor"});
    this.holder.replaceChildren(svg("svg", {
      class: "chart", width: this.width, height: PLOT.height,
      pointermove: (event) => this.describe(this.rowAt(event)),
      pointerleave: () => this.describe(this.selected),
      click: (event) => this.rows.length > 0 && this.onSelect(this.rowAt(event)),
    }, this.grid(), this.cursor, svg("path", {class: "stalks", d: stalks(own)}),
    svg("path", {class: "stalks wrong", d: stalks(pointsOf(wrong, ownKey))}),
    svg("polyline", {class: "total", points: total}), rings,
    svg("path", {class: "own", d: own.map((point) => `M${point}h0`).join("")})));
    this.describe(this.selected);
  }

  // The nearest, but a wrong one is easy to hit.
  rowAt(event) {
    const x = event.clientX - this.holder.getBoundingClientRect().left;
    const distance = (row) => Math.abs(this.xOf(row.index) - x) - (row.outcome === "wrong" ? 5 : 0);
    return this.rows.reduce((a, b) => (distance(b) < distance(a) ? b : a), this.rows[0]);
  }

  describe(row) {
    const foot = PLOT.height - PLOT.foot;
    this.cursor.setAttribute("d", row ? `M${this.xOf(row.index)},${PLOT.top - 8}V${foot}` : "");
    this.readout.textContent = row ? `${figure(row.error)} at ${row.tensor}` : "";
  }

  mark(row) {
    this.selected = row;
    this.describe(row);
  }
}
