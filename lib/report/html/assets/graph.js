// The view of a picture: panning, zooming, and clicks on layers and blocks.
/* global svg, byId */
/* exported Graph */

const LARGEST_ZOOM = 3;
const DRAG_SLOP = 4; // Pixels that a click may move.
const SLACK = 60; // How far past its ends a picture may be moved.

class Graph {
  constructor(onSelect) {
    this.onSelect = onSelect;
    this.host = byId("graph");
    this.pointers = new Map();
    this.host.addEventListener("wheel", (event) => this.wheel(event), {passive: false});
    this.host.addEventListener("keydown", (event) => this.key(event));
    this.host.addEventListener("pointerdown", (event) => this.press(event));
    window.addEventListener("pointermove", (event) => this.drag(event));
    window.addEventListener("pointerup", (event) => this.pointers.delete(event.pointerId));
    window.addEventListener("pointercancel", (event) => this.pointers.delete(event.pointerId));
    window.addEventListener("resize", () => this.pan(0, 0));
    this.host.addEventListener("click", (event) => this.click(event));
    byId("zoom-in").onclick = () => this.zoom(1.3);
    byId("zoom-out").onclick = () => this.zoom(1 / 1.3);
    byId("zoom-fit").onclick = () => this.zoom(this.fittingScale() / this.scale);
    byId("open-all").onclick = () => this.change(() => this.picture.openAll());
    byId("close-all").onclick = () => this.change(() => this.picture.closeAll());
  }

  show(picture) {
    this.picture = picture;
    this.selected = undefined;
    this.stage = svg("g");
    const canvas = svg("svg", {class: "lw canvas"}, picture.definitions, this.stage);
    this.host.replaceChildren(canvas);
    byId("legend").replaceChildren();
    for (const part of picture.legend?.children ?? []) {
      const key = byId("legend").appendChild(svg("svg", {class: "lw"}, part.cloneNode(true)));
      const {x, y, width, height} = key.firstChild.getBBox();
      key.setAttribute("viewBox", `${x - 1} ${y - 1} ${width + 2} ${height + 2}`);
      key.setAttribute("width", width + 2);
    }
    byId("open-all").parentNode.hidden = picture.blocks.length === 0;
    this.scale = Math.max(0.7, Math.min(1, this.host.clientWidth / picture.width));
    [this.x, this.y] = [0, 0];
    this.redraw();
    const first = this.topmost();
    this.pan(first ? this.offsetOf(first)[0] : 0, 0);
  }

  // The file's first layer may be far down, and far to one side.
  topmost() {
    let [found, least] = [undefined, Infinity];
    for (const element of this.stage.querySelectorAll(".layer")) {
      const {top} = element.getBoundingClientRect();
      if (top < least) {
        [found, least] = [element, top];
      }
    }
    return found;
  }

  redraw() {
    this.stage.replaceChildren(this.picture.render());
    this.mark(this.selected);
    this.pan(0, 0);
  }

  // Keeps the selected layer where it is, while blocks above it open or close.
  change(action) {
    const top = () => this.picture.shown.get(this.selected).getBoundingClientRect().top;
    const before = this.selected === undefined ? undefined : top();
    action();
    this.redraw();
    this.pan(0, before === undefined ? 0 : before - top());
  }

  mark(id) {
    this.selected = id;
    this.stage.querySelectorAll(".halo").forEach((halo) => halo.remove());
    const element = this.picture.shown.get(id);
    if (element) {
      const {x, y, width, height} = element.querySelector("rect").getBBox();
      const area = {x: x - 5, y: y - 5, width: width + 10, height: height + 10};
      element.append(svg("rect", {class: "halo", rx: 9, ...area}));
    }
  }

  // From the top of an element's box to the middle of the view.
  offsetOf(element) {
    const view = this.host.getBoundingClientRect();
    const {left, top, width, height} = element.querySelector("rect").getBoundingClientRect();
    return [view.left + view.width / 2 - left - width / 2,
      view.top + view.height / 2 - top - Math.min(height, 100) / 2];
  }

  // Marks a layer; and if `travel`, opens what holds it and brings it to the middle.
  select(id, travel) {
    const host = this.picture.hostOf(id);
    if (host !== undefined && travel && this.picture.reveal(host)) {
      this.redraw();
    }
    this.mark(host);
    if (host !== undefined && travel) {
      this.zoom(Math.max(1, 1 / this.scale));
      this.pan(...this.offsetOf(this.picture.shown.get(host)));
    }
  }

  // Says whether the picture moved.
  pan(right, down) {
    const bound = (offset, size, room, slack) => Math.min(
      Math.max(room - size, 0) + slack, Math.max(Math.min(room - size, 0) - slack, offset));
    const {clientWidth, clientHeight} = this.host;
    const before = [this.x, this.y];
    this.x = bound(this.x + right, this.picture.width * this.scale, clientWidth, clientWidth / 3);
    this.y = bound(this.y + down, this.picture.height * this.scale, clientHeight, SLACK);
    this.stage.setAttribute("transform", `translate(${this.x} ${this.y}) scale(${this.scale})`);
    return this.x !== before[0] || this.y !== before[1];
  }

  fittingScale() {
    const {clientWidth, clientHeight} = this.host;
    return Math.min(1, clientWidth / this.picture.width, clientHeight / this.picture.height);
  }

  // About a point of the window, or else the middle of the view.
  zoom(factor, point) {
    const view = this.host.getBoundingClientRect();
    const x = point ? point.clientX - view.left : view.width / 2;
    const y = point ? point.clientY - view.top : view.height / 2;
    const scale = Math.min(LARGEST_ZOOM, Math.max(this.fittingScale(), this.scale * factor));
    const change = 1 - scale / this.scale;
    this.scale = scale;
    this.pan((x - this.x) * change, (y - this.y) * change);
    if (factor < 1 && scale === this.fittingScale()) {
      this.pan((view.width - this.picture.width * scale) / 2 - this.x,
        (view.height - this.picture.height * scale) / 2 - this.y);
    }
  }

  // At either end of the picture, the wheel is the page's again.
  wheel(event) {
    const unit = event.deltaMode === 0 ? 1 : 30;
    if (event.ctrlKey || event.metaKey) {
      this.zoom(Math.exp(-Math.max(-40, Math.min(40, event.deltaY * unit)) / 150), event);
      event.preventDefault();
    } else if (this.pan(-event.deltaX * unit, -event.deltaY * unit)) {
      event.preventDefault();
    }
  }

  key(event) {
    const page = this.host.clientHeight * 0.8;
    const action = {
      "ArrowLeft": () => this.pan(60, 0),
      "ArrowRight": () => this.pan(-60, 0),
      "ArrowUp": () => this.pan(0, 60),
      "ArrowDown": () => this.pan(0, -60),
      "PageUp": () => this.pan(0, page),
      "PageDown": () => this.pan(0, -page),
      "Home": () => this.pan(0, Infinity),
      "End": () => this.pan(0, -Infinity),
      "+": () => this.zoom(1.3),
      "-": () => this.zoom(1 / 1.3),
    }[event.key];
    if (action && !event.ctrlKey && !event.metaKey) {
      action();
      event.preventDefault();
    }
  }

  press(event) {
    if (event.button === 0) {
      this.pointers.set(event.pointerId, event);
      this.travelled = 0;
    }
  }

  // One pointer pans, and two pinch.
  drag(event) {
    const last = this.pointers.get(event.pointerId);
    if (!last) {
      return;
    }
    const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    const other = [...this.pointers.values()].find((pointer) => pointer !== last);
    if (other) {
      this.zoom(apart(event, other) / Math.max(1, apart(last, other)), other);
    } else {
      this.pan(event.clientX - last.clientX, event.clientY - last.clientY);
    }
    this.travelled += apart(event, last);
    this.pointers.set(event.pointerId, event);
  }

  click({target}) {
    if (this.travelled > DRAG_SLOP) {
      return;
    }
    const layer = target.closest(".layer");
    const stretch = this.picture.handles.get(target.closest(".block"));
    if (layer) {
      this.onSelect(Number(layer.dataset.id));
    } else if (stretch && !target.matches(".block > rect:first-child")) {
      this.toggle(stretch);
    }
  }

  // A block that closes is brought back into view, wherever its first copy was.
  toggle(stretch) {
    const topOf = (isWanted) => [...this.picture.handles]
      .find(([, other]) => other.block === stretch.block && other.outer === stretch.outer &&
        isWanted(other))[0].getBoundingClientRect().top;
    const before = topOf((other) => other === stretch);
    this.picture.toggle(stretch);
    this.redraw();
    this.pan(0, before - topOf((other) => other.end > stretch.start));
  }
}
