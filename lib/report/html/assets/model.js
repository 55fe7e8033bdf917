// A model's layers, tensors and pictures, and its rows of the diff.
/* global Picture, Overview */
/* exported Model */

class Model {
  constructor({facts, layers}, index, source, rows) {
    Object.assign(this, {facts, layers, index});
    this.named = new Map(layers.map((layer) => [layer.name, layer]));
    this.rows = new Map(rows.map((row) => [this.nameIn(row), row]));
    this.tensors = new Map();
    facts.inputs.forEach((port) => this.tensorAt(port));
    layers.forEach((layer, id) => {
      layer.index = id;
      layer.outputs.forEach((port) => this.tensorAt(port));
      new Set(layer.inputs.map((port) => this.tensorAt(port))).forEach(({users}) => users.push(id));
    });
    source.remove();
    this.firstView = source.firstElementChild.dataset.view;
    this.pictures = Object.fromEntries([...source.children].map(({dataset, children}) =>
      [dataset.view, new (dataset.view === "overview" ? Overview : Picture)(children[0], layers)]));
  }

  tensorAt([, name, type, maker]) {
    if (!this.tensors.has(name)) {
      const title = type.endsWith(", constant") ? "weight" : "input";
      this.tensors.set(name, {name, type, maker, title, users: []});
    }
    return this.tensors.get(name);
  }

  nameIn(row) {
    return this.facts.side === "a" ? row.tensor : row.partner;
  }

  makerOf(name) {
    return this.layers[this.tensors.get(name)?.maker];
  }

  usersOf(layer) {
    return [...new Set(layer.outputs.flatMap(([, name]) => this.tensors.get(name).users))];
  }

  // Of a layer's compared results, the first that is wrong, or else the first.
  rowOf(layer) {
    const rows = layer.outputs.map(([, name]) => this.rows.get(name)).filter(Boolean);
    return rows.find(({blamed}) => blamed) || rows[0];
  }

  // The inputs whose open sizes leave some multiply-adds unknown, as a hint; or nothing.
  shapeHint() {
    const open = this.facts.inputs.filter(([, , type]) => !/\[[\d, ]*\]$/.test(type));
    return this.layers.some(({work}) => work === "nan") &&
      `? depends on open sizes: draw with --shape ${open[0]?.[1] ?? "NAME"}=… to settle it`;
  }
}
