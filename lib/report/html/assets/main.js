// Ties the parts together. The address says what is selected, and each part shows that.
/* global html, byId, Model, Graph, Plot, Table, MODEL_COLUMNS, diffColumns, showDetails,
   showVerdict, showTotals, startSearch, partnerOf, showAdvice, rankedLayers, ADVICE_COLUMNS */

// Keys that move the focus from anywhere.
const JUMPS = {g: "#graph", t: "#table [tabindex='0']", d: "#details"};

class Report {
  constructor({diff, advice, models}) {
    const sources = document.querySelectorAll(".picture");
    const rows = diff ? diff.rows : [];
    rows.forEach((row, index) => Object.assign(row, {index}));
    this.diff = diff;
    this.models = models.map((model, index) => new Model(model, index, sources[index], rows));
    byId("report").hidden = false;
    this.graph = new Graph((box) => this.choose(box));
    if (diff) {
      this.startDiff();
    } else {
      const [model] = this.models;
      const select = ({name}) => this.go({layer: name});
      document.body.classList.add(advice ? "advice" : "plain");
      byId("plot").remove();
      if (advice) {
        showAdvice(model, advice);
        this.table = new Table("What keeping a layer in float gains", ADVICE_COLUMNS,
          rankedLayers(model, advice), select);
      } else {
        showTotals(model);
        this.table = new Table("Layers", MODEL_COLUMNS, model.layers, select, model.shapeHint());
      }
    }
    this.offerViews();
    startSearch(this);
    document.addEventListener("keydown", (event) => this.jump(event));
    window.addEventListener("popstate", () => this.follow());
    this.follow();
  }

  startDiff() {
    const {diff} = this;
    const selectRow = (row) => {
      const tensor = this.model.nameIn(row);
      this.go({layer: this.model.makerOf(tensor)?.name, tensor});
    };
    const columns = diffColumns(diff);
    showVerdict(this);
    this.plot = new Plot(diff.rows, diff.sides.length === 1, selectRow);
    this.table = new Table("Tensors", columns, diff.rows, selectRow);
    if (diff.differ) {
      this.table.sort(columns.find(({title}) => title === "Outcome"));
    }
  }

  // Between twins, the selection goes over to the layer's partner.
  offerViews() {
    byId("sides").hidden = this.models.length < 2;
    byId("sides").append(...this.models.map((model) => html("button", {
      title: model.facts.name,
      click: () => {
        const layer = this.model.named.get(this.state.layer);
        const partner = layer && model !== this.model ? partnerOf(this.model, model, layer) : layer;
        this.go({layer: partner?.name}, model);
      },
    }, `Model ${model.facts.side}`)));
    for (const button of byId("views").children) {
      button.onclick = () => this.go({...this.state, view: button.dataset.view});
    }
  }

  jump(event) {
    const isPlain = !event.ctrlKey && !event.metaKey && !event.altKey;
    if (isPlain && JUMPS[event.key] && !event.target.matches("input")) {
      document.querySelector(JUMPS[event.key])?.focus();
    }
  }

  culpritState({side, layers}) {
    const holders = this.models.filter(({index}) => layers[index].length > 0);
    const model = holders.find(({facts}) => facts.side === side) || holders[0] || this.models[0];
    const id = layers[model.index].at(-1);
    // The overview tags the box that holds a culprit, even if it cannot open it.
    const view = model.pictures.overview?.shown.has(id) ? this.view || "overview" : undefined;
    return [{layer: model.layers[id]?.name, view}, model];
  }

  showCulprit(culprit) {
    this.go(...this.culpritState(culprit));
  }

  // What was clicked in the graph. A box of the overview that is selected already opens.
  choose({id, box, tensor}) {
    const {layers, pictures} = this.model;
    if (box === undefined) {
      const layer = id === undefined ? this.model.makerOf(tensor) : layers[id];
      this.go({layer: layer?.name, tensor, view: this.view}, this.model, false);
      return;
    }
    const {name} = pictures.overview.boxes[box];
    const choice = name ? {layer: name} : {box};
    const opens = name ? this.state.layer === name : this.state.box === box;
    this.go({...choice, view: opens ? "layers" : "overview"}, this.model, opens);
  }

  // The view stays as it is, unless the overview has no box for just that layer or tensor.
  complete(choice, model) {
    const layer = model.named.get(choice.layer);
    const isWeight = !layer && model.tensors.get(choice.tensor)?.title === "weight";
    const {overview} = model.pictures;
    const isHidden = isWeight || (layer && !overview?.singlesOut(layer.index, layer.name));
    const view = choice.view || (isHidden ? "layers" : this.view || model.firstView);
    const state = {...choice, model: model.facts.side};
    state.view = view === "overview" && overview ? view : "layers";
    return Object.fromEntries(Object.entries(state)
      .filter(([, value]) => value !== undefined).map(([key, value]) => [key, String(value)]));
  }

  // `choice` may have a layer's name, a tensor's, the index of a box in the overview, and a view.
  go(choice, model = this.model, travel = true) {
    const state = this.complete(choice, model);
    const address = `#${new URLSearchParams(state)}`;
    if (address !== location.hash) {
      history.pushState(null, "", address);
    }
    this.show(state, model, travel);
  }

  // An address that says nothing stands for the first culprit.
  follow() {
    const given = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
    const named = this.models.find(({facts}) => facts.side === given.model) || this.models[0];
    const first = !location.hash && this.diff?.culprits[0];
    this.view = undefined;
    const [choice, model] = first ? this.culpritState(first) : [given, named];
    this.show(this.complete(choice, model), model, true);
  }

  show(state, model, travel) {
    const layer = model.named.get(state.layer);
    const tensor = model.tensors.get(state.tensor);
    const box = model.pictures.overview?.boxes[Number(state.box)];
    const picture = model.pictures[state.view];
    Object.assign(this, {state, model, view: state.view});
    this.row = model.rows.get(state.tensor) || (layer && model.rowOf(layer));
    showDetails(this, {layer, tensor, box});
    byId("views").hidden = !model.pictures.overview;
    [...byId("views").children].forEach((button) =>
      button.setAttribute("aria-pressed", button.dataset.view === state.view));
    [...byId("sides").children].forEach((button, index) =>
      button.setAttribute("aria-pressed", index === model.index));
    if (picture !== this.graph.picture) {
      this.graph.show(picture);
    }
    const ids = (layer && [layer.index]) || box?.ids || tensor?.users.slice(0, 1) || [];
    const isGroup = Boolean(box) && state.view === "layers";
    this.graph.select({ids, tensor: !layer && state.tensor, isGroup}, travel);
    this.table.mark(this.diff ? this.row : layer);
    this.plot?.mark(this.row);
  }
}

window.report = new Report(JSON.parse(byId("data").textContent));
