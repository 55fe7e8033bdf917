// The overview, as a picture for the graph to show. It never changes: a box opens by showing its
// layers in the other picture.
/* global svg, numberIn */
/* exported Overview */

class Overview {
  constructor(source) {
    this.flow = {size: source.dataset.direction === "right" ? "width" : "height"};
    this.width = numberIn(source, "width");
    this.height = numberIn(source, "height");
    this.definitions = [...source.querySelectorAll(":scope > style, :scope > defs")];
    this.legend = source.querySelector(".legend");
    this.blocks = [];
    this.handles = new Map();
    this.shown = new Map(); // By the id of a layer, its box's element.
    this.group = svg("g", {}, [...source.querySelectorAll(":scope > :is(.tint, g:not(.legend))")]);
    this.boxes = [...this.group.querySelectorAll(".layer")].map((element, index) => {
      const ids = element.dataset.ids.split(" ").map(Number);
      const [title, ...lines] = [...element.querySelectorAll(".title, .mid:not(.bold)")]
        .map((text) => text.textContent);
      ids.forEach((id) => this.shown.set(id, element));
      element.removeAttribute("data-ids");
      element.dataset.box = index;
      const name = element.dataset.layers === "1" && element.dataset.name;
      return {index, ids, title, lines, name};
    });
  }

  render() {
    return this.group;
  }

  hostOf(id) {
    return this.shown.has(id) ? id : undefined;
  }

  // Whether a layer has a box to itself.
  singlesOut(id, name) {
    return this.shown.has(id) && this.boxes[this.shown.get(id).dataset.box].name === name;
  }

  reveal() {
    return false;
  }
}
