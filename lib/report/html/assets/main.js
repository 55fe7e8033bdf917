// Ties the parts together: whatever is selected in one is shown in all.
/* global html, byId, Picture, Graph, Plot, Table, MODEL_COLUMNS, diffColumns, showDetails,
   showVerdict, showTotals, startSearch */

function prepareModel(model, index, source, rows) {
  const users = new Map();
  const makers = new Map();
  model.layers.forEach((layer, id) => {
    layer.index = id;
    layer.outputs.forEach(([, name]) => makers.set(name, id));
    for (const maker of new Set(layer.inputs.map((input) => input[3]))) {
      users.set(maker, users.get(maker) || []);
      users.get(maker).push(id);
    }
  });
  source.remove();
  const nameOf = (row) => (model.facts.side === "a" ? row.tensor : row.partner);
  return Object.assign(model, {
    index, users,
    makerOf: (row) => makers.get(nameOf(row)),
    rows: new Map(rows.map((row) => [nameOf(row), row])),
    picture: new Picture(source.firstElementChild, model.layers),
  });
}

class Report {
  constructor({diff, models}) {
    const sources = document.querySelectorAll(".picture");
    const rows = diff ? diff.rows : [];
    rows.forEach((row, index) => Object.assign(row, {index}));
    this.diff = diff;
    this.models = models.map((model, index) => prepareModel(model, index, sources[index], rows));
    byId("report").hidden = false;
    this.graph = new Graph((id) => this.select(id, false));
    if (diff) {
      const selectRow = (row) => this.select(this.model.makerOf(row));
      const columns = diffColumns(diff);
      showVerdict(this);
      this.plot = new Plot(rows, diff.sides.length === 1, selectRow);
      this.table = new Table("Tensors", columns, rows, selectRow);
      if (diff.differ) {
        this.table.sort(columns.find(({title}) => title === "Outcome"));
      }
    } else {
      showTotals(models[0]);
      document.body.classList.add("plain");
      byId("plot").remove();
      this.table = new Table("Layers", MODEL_COLUMNS, models[0].layers, (layer) => {
        this.select(layer.index);
      });
    }
    this.offerModels();
    startSearch(this);
    this.showModel(this.models[0]);
    if (diff && diff.differ) {
      this.showCulprit(diff.culprits[0]);
    }
  }

  // Between twins, the selection follows its tensor to the other graph.
  offerModels() {
    byId("sides").hidden = this.models.length < 2;
    byId("sides").append(...this.models.map((model) => html("button", {
      title: model.facts.name,
      click: () => {
        const {row} = this;
        this.showModel(model);
        this.select(row && model.makerOf(row));
      },
    }, `Model ${model.facts.side}`)));
  }

  showModel(model) {
    if (model !== this.model) {
      this.model = model;
      this.graph.show(model.picture);
      [...byId("sides").children].forEach((button, index) =>
        button.setAttribute("aria-pressed", index === model.index));
      this.select(undefined);
    }
  }

  showCulprit({side, layers}) {
    const holders = this.models.filter(({index}) => layers[index].length > 0);
    const model = holders.find(({facts}) => facts.side === side) || holders[0];
    if (model) {
      this.showModel(model);
      this.select(layers[model.index][layers[model.index].length - 1]);
    }
  }

  select(id, travel = true) {
    const layer = this.model.layers[id];
    this.row = layer && layer.outputs.map(([, name]) => this.model.rows.get(name)).find(Boolean);
    this.graph.select(id, travel);
    this.table.mark(this.diff ? this.row : layer);
    if (this.plot) {
      this.plot.mark(this.row);
    }
    showDetails(this, id);
  }
}

window.report = new Report(JSON.parse(byId("data").textContent));
