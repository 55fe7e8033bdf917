// A table that sorts by any column. It shows a page of rows at a time, as there may be many.
/* global html, byId, figure, quantity, toNumber, outcomeChip, OUTCOMES */
/* exported Table, diffColumns, MODEL_COLUMNS */

const PAGE_ROWS = 100;

function textColumn(title, key, className = "") {
  return {title, className, key: (row) => row[key], cell: (row) => row[key]};
}

// Errors span many powers of ten, and compare best in one notation.
function scientific(value) {
  return value > 0 ? value.toExponential(2) : figure(value);
}

function numberColumn(title, key, spell = scientific) {
  return {title, className: "number", key: (row) => toNumber(row[key]),
    cell: (row) => spell(row[key])};
}

const PLACE_COLUMN = {...numberColumn("#", "index", (index) => String(index + 1)), rises: true};

const MODEL_COLUMNS = [
  PLACE_COLUMN,
  textColumn("Layer", "name", "name"),
  textColumn("Kind", "title"),
  {title: "Output", className: "", key: (row) => (row.outputs[0] || [])[2] || "",
    cell: (row) => (row.outputs[0] || [])[2]},
  numberColumn("Parameters", "parameters", quantity),
  numberColumn("Multiply-adds", "work", quantity),
];

function diffColumns(diff) {
  return [
    PLACE_COLUMN,
    textColumn("Tensor", "tensor", "name"),
    textColumn("Layer", "title"),
    {title: "Outcome", className: "", key: (row) => Object.keys(OUTCOMES).indexOf(row.outcome),
      cell: (row) => outcomeChip(row.outcome)},
    numberColumn("Relative L2", "error"),
    diff.sides.length === 2 && numberColumn("Own error", "own"),
    numberColumn("Max error", "maxError"),
    diff.rows.some((row) => row.addedSqnr !== null) ?
      {...numberColumn("Added, dB", "addedSqnr", figure), rises: true} :
      {...numberColumn("SQNR, dB", "sqnr", figure), rises: true},
  ].filter(Boolean);
}

class Table {
  constructor(title, columns, rows, onSelect) {
    Object.assign(this, {columns, rows: [...rows], onSelect, shown: PAGE_ROWS});
    this.headers = columns.map((column) => html("th", {class: column.className},
      html("button", {click: () => this.sort(column)}, column.title)));
    this.body = html("tbody");
    this.more = html("button", {class: "more", click: () => this.draw(this.shown * 4)});
    byId("table").append(html("div", {class: "toolbar"}, html("h2", {}, title)),
      html("div", {class: "scroller"},
        html("table", {}, html("thead", {}, html("tr", {}, this.headers)), this.body)),
      this.more);
    this.sort(columns[0]);
  }

  // Errors start with the largest, and names with the first. What is unknown always comes last.
  sort(column) {
    const isText = this.rows.length > 0 && typeof column.key(this.rows[0]) === "string";
    this.rises = column === this.sorted ? !this.rises : Boolean(column.rises) || isText;
    this.sorted = column;
    this.rows.sort((first, second) => {
      const [a, b] = [column.key(first), column.key(second)];
      const order = Number(a > b) - Number(a < b);
      return Number.isNaN(a) - Number.isNaN(b) || (this.rises ? order : -order) ||
        first.index - second.index;
    });
    const direction = this.rises ? "ascending" : "descending";
    this.headers.forEach((header, index) =>
      header.setAttribute("aria-sort", this.columns[index] === column ? direction : "none"));
    this.draw(PAGE_ROWS);
  }

  draw(shown) {
    this.shown = shown;
    this.body.replaceChildren(...this.rows.slice(0, shown).map((row) =>
      html("tr", {click: () => this.onSelect(row)}, this.columns.map((column) =>
        html("td", {class: column.className}, column.cell(row))))));
    this.more.hidden = shown >= this.rows.length;
    this.more.textContent = `Show more: these are ${shown} of ${this.rows.length}`;
    this.mark(this.selected);
  }

  mark(row) {
    this.selected = row;
    [...this.body.children].forEach((line, index) =>
      line.classList.toggle("selected", this.rows[index] === row));
  }
}
