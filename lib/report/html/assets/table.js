// A table that sorts by any column. It shows a page of rows at a time, as there may be many.
/* global html, byId, figure, quantity, toNumber, outcomeChip, OUTCOMES, isPress */
/* exported Table, diffColumns, MODEL_COLUMNS, textColumn, numberColumn */

const PAGE_ROWS = 100;
const MOST_DRAWN_UNASKED = 3000; // To reach a row that was selected elsewhere.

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

// A figure that depends on open sizes is at least more than none.
function costColumn(title, key) {
  const isOpen = (row) => Number.isNaN(toNumber(row[key]));
  return {title, className: "number", key: (row) => (isOpen(row) ? Number.MIN_VALUE : row[key]),
    cell: (row) => (isOpen(row) ? "?" : quantity(row[key]))};
}

const MODEL_COLUMNS = [
  PLACE_COLUMN,
  textColumn("Layer", "name", "name"),
  textColumn("Kind", "title"),
  costColumn("Parameters", "parameters"),
  costColumn("Multiply-adds", "work"),
  {title: "Output", className: "", key: (row) => (row.outputs[0] || [])[2] || "",
    cell: (row) => row.outputs.map((output) => output[2]).join("; ")},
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
  constructor(title, columns, rows, onSelect, note) {
    Object.assign(this, {columns, rows: [...rows], onSelect, shown: PAGE_ROWS});
    this.headers = columns.map((column) => html("th", {class: column.className},
      html("button", {click: () => this.sort(column)}, column.title)));
    this.body = html("tbody", {keydown: (event) => this.key(event)});
    this.more = html("button", {class: "more", click: () => this.draw(this.shown * 4)});
    byId("table").append(html("div", {class: "toolbar"}, html("h2", {}, title),
      note && html("p", {class: "note"}, note)),
    html("div", {class: "scroller"},
      html("table", {}, html("thead", {}, html("tr", {}, this.headers)), this.body), this.more));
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
      html("tr", {click: () => this.onSelect(row)}, this.columns.map((column) => {
        const cell = column.cell(row);
        return column.className === "name" ?
          html("td", {class: "name", title: cell}, html("bdi", {}, cell)) :
          html("td", {class: column.className}, cell);
      }))));
    this.more.hidden = shown >= this.rows.length;
    this.more.textContent = `Show more: these are ${shown} of ${this.rows.length}`;
    this.highlight();
  }

  // Tab reaches one row, and the arrows then go from row to row.
  highlight() {
    const place = this.rows.indexOf(this.selected);
    const entry = place >= 0 && place < this.shown ? place : 0;
    [...this.body.children].forEach((line, index) => {
      line.classList.toggle("selected", index === place);
      line.tabIndex = index === entry ? 0 : -1;
    });
  }

  mark(row) {
    this.selected = row;
    const place = this.rows.indexOf(row);
    if (place >= this.shown && place < MOST_DRAWN_UNASKED) {
      this.draw(place + PAGE_ROWS);
    }
    this.highlight();
    const line = this.body.children[place];
    if (line) {
      const scroller = line.closest(".scroller");
      const [own, view] = [line, scroller].map((element) => element.getBoundingClientRect());
      const heading = this.headers[0].offsetHeight;
      scroller.scrollTop += Math.min(0, own.top - view.top - heading) +
        Math.max(0, own.bottom - view.bottom);
    }
  }

  key(event) {
    const place = [...this.body.children].indexOf(event.target);
    const step = isPress(event) ? 0 : {ArrowDown: 1, ArrowUp: -1}[event.key];
    if (place >= 0 && this.rows[place + step]) {
      event.preventDefault();
      if (place + step >= this.shown) {
        this.draw(this.shown * 4);
      }
      this.onSelect(this.rows[place + step]);
      this.body.children[place + step].focus();
    }
  }
}
