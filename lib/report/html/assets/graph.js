// The view of a picture: panning, zooming, and clicks or key presses on boxes and blocks.
/* global svg, byId, makeButton, isPress, Overview */
/* exported Graph */

const LARGEST_ZOOM = 3;
const SMALLEST_FIRST_ZOOM = 0.75; // At which text can still be read.
const DRAG_SLOP = 4; // Pixels that a click may move.
const SLACK = 60; // How far past its ends a picture may be moved.

class Graph {
  constructor(onChoose) {
    this.onChoose = onChoose;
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
    this.host.addEventListener("focusin", ({target}) => this.keepInView(target));
    byId("zoom-in").onclick = () => this.zoom(1.3);
    byId("zoom-out").onclick = () => this.zoom(1 / 1.3);
    byId("zoom-fit").onclick = () => this.zoom(this.fittingScale() / this.scale);
    byId("open-all").onclick = () => this.change(() => this.picture.openAll());
    byId("close-all").onclick = () => this.change(() => this.picture.closeAll());
  }

  show(picture) {
    this.picture = picture;
    this.selection = {ids: []};
    this.stage = svg("g");
    const canvas = svg("svg", {class: "lw canvas"}, picture.definitions, this.stage);
    const hadFocus = this.host.contains(document.activeElement);
    this.host.replaceChildren(canvas);
    if (hadFocus) {
      this.host.focus();
    }
    byId("legend").replaceChildren();
    for (const part of picture.legend?.children ?? []) {
      const key = byId("legend").appendChild(svg("svg", {class: "lw"}, part.cloneNode(true)));
      const {x, y, width, height} = key.firstChild.getBBox();
      key.setAttribute("viewBox", `${x - 1} ${y - 1} ${width + 2} ${height + 2}`);
      key.setAttribute("width", width + 2);
    }
    byId("open-all").parentNode.hidden = picture.blocks.length === 0;
    const {clientWidth, clientHeight} = this.host;
    const across = picture.flow.size === "width" ?
      clientHeight / picture.height : clientWidth / picture.width;
    const fits = this.fittingScale() >= SMALLEST_FIRST_ZOOM && picture instanceof Overview;
    this.scale = fits ? this.fittingScale() : Math.max(SMALLEST_FIRST_ZOOM, Math.min(1, across));
    [this.x, this.y] = [0, 0];
    this.redraw();
    this.showStart();
  }

  // A picture that is too large opens on its first box. That may be far to one side, or in a frame.
  showStart() {
    const {clientWidth, clientHeight} = this.host;
    const spare = [clientWidth - this.picture.width * this.scale,
      clientHeight - this.picture.height * this.scale];
    const isTurned = this.picture.flow.size === "width";
    let [first, least] = [undefined, Infinity];
    for (const element of this.stage.querySelectorAll(".layer:not(:has(+ .frame))")) {
      const start = element.getBoundingClientRect()[isTurned ? "left" : "top"];
      const lateness = start - (element.closest(".frame") ? clientHeight : 0);
      [first, least] = lateness < least ? [element, lateness] : [first, least];
    }
    const offset = first ? this.offsetOf(first) : [0, 0];
    this.pan(...spare.map((room, axis) => {
      const isAlong = axis === Number(!isTurned);
      return room >= 0 ? room / 2 : isAlong ? Math.min(0, offset[axis]) : offset[axis];
    }));
  }

  redraw() {
    const hadFocus = this.stage.contains(document.activeElement);
    this.stage.replaceChildren(this.picture.render());
    for (const box of this.stage.querySelectorAll(".layer, .input, .output")) {
      const words = [...box.querySelectorAll("text")].slice(0, 1).map((text) => text.textContent);
      makeButton(box, [...words, box.dataset.name || ""].join(" ").trim());
    }
    this.mark();
    this.pan(0, 0);
    if (hadFocus) {
      this.host.focus();
    }
  }

  // Keeps the selected layer where it is, while blocks before it open or close.
  change(action) {
    const place = () => this.marked[0]?.getBoundingClientRect() ?? {left: 0, top: 0};
    const before = place();
    action();
    this.redraw();
    this.pan(before.left - place().left, before.top - place().top);
  }

  // One box gets a halo. Where several are selected, the others fade.
  mark() {
    const {ids, tensor, isGroup} = this.selection;
    const pills = [...this.stage.querySelectorAll(".input")]
      .filter(({dataset}) => dataset.tensor === tensor);
    const boxes = ids.map((id) => this.picture.shown.get(this.picture.hostOf(id))).filter(Boolean);
    const marked = new Set(pills.length > 0 ? pills.slice(0, 1) : boxes);
    this.marked = [...marked];
    this.stage.querySelectorAll(".halo").forEach((halo) => halo.remove());
    for (const box of this.stage.querySelectorAll(".layer")) {
      box.classList.toggle("aside", Boolean(isGroup) && !marked.has(box));
    }
    if (marked.size > 0 && !isGroup) {
      const {x, y, width, height} = this.marked[0].querySelector("rect").getBBox();
      const area = {x: x - 5, y: y - 5, width: width + 10, height: height + 10};
      this.marked[0].append(svg("rect", {class: "halo", rx: 9, ...area}));
    }
  }

  // From the top of an element's box to the middle of the view.
  offsetOf(element) {
    const view = this.host.getBoundingClientRect();
    const outline = element.querySelector("rect") || element;
    const {left, top, width, height} = outline.getBoundingClientRect();
    return [view.left + view.width / 2 - left - width / 2,
      view.top + view.height / 2 - top - Math.min(height, 100) / 2];
  }

  isInView(element) {
    const view = this.host.getBoundingClientRect();
    const {left, top, right, bottom} = element.getBoundingClientRect();
    return left >= view.left && right <= view.right && top >= view.top && bottom <= view.bottom;
  }

  // For what the keyboard reaches. What a pointer presses must stay under it.
  keepInView(element) {
    if (element !== this.host && this.pointers.size === 0 && !this.isInView(element)) {
      this.pan(...this.offsetOf(element));
    }
  }

  // Marks some layers, or an input. If `travel`, opens what holds the first, and goes to it.
  select(selection, travel) {
    const host = this.picture.hostOf(selection.ids[0]);
    this.selection = selection;
    if (travel && host !== undefined && !selection.isGroup && this.picture.reveal(host)) {
      this.redraw();
    }
    this.mark();
    if (travel && this.marked.length > 0) {
      this.zoom(Math.max(1, SMALLEST_FIRST_ZOOM / this.scale));
      if (!this.isInView(this.marked[0])) {
        this.pan(...this.offsetOf(this.marked[0]));
        const isTall = this.picture.height * this.scale > this.host.clientHeight;
        this.pan(0, isTall ? -Math.max(0, this.y) : 0); // No blank above its start.
      }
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

  // In a small window the page scrolls, and the wheel is its own until the graph is clicked.
  wheel(event) {
    const pageScrolls = document.documentElement.scrollHeight > window.innerHeight;
    const isOurs = !pageScrolls || this.host.contains(document.activeElement);
    const unit = event.deltaMode === 0 ? 1 : 30;
    if (event.ctrlKey || event.metaKey) {
      this.zoom(Math.exp(-Math.max(-40, Math.min(40, event.deltaY * unit)) / 150), event);
      event.preventDefault();
    } else if (isOurs && this.pan(-event.deltaX * unit, -event.deltaY * unit)) {
      event.preventDefault();
    }
  }

  key(event) {
    if (isPress(event) && event.target !== this.host) {
      event.preventDefault();
      this.activate(event.target);
      return;
    }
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
    if (this.travelled <= DRAG_SLOP) {
      this.activate(target);
    }
  }

  activate(target) {
    const box = target.closest(".layer, .input, .output");
    const stretch = this.picture.handles.get(target.closest(".block"));
    if (box) {
      this.onChoose(box.dataset);
    } else if (stretch && !target.matches(".block > rect:first-child")) {
      this.toggle(stretch);
    }
  }

  // A block that closes is brought back into view, wherever its first copy was.
  toggle(stretch) {
    const heading = (isWanted) => [...this.picture.handles]
      .find(([, other]) => other.block === stretch.block && other.outer === stretch.outer &&
        isWanted(other))[0];
    const before = heading((other) => other === stretch).getBoundingClientRect();
    this.picture.toggle(stretch);
    this.redraw();
    const after = heading((other) => other.end > stretch.start);
    const {left, top} = after.getBoundingClientRect();
    this.pan(before.left - left, before.top - top);
    after.querySelector(".badge").focus();
  }
}
