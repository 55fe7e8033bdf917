// A picture whose blocks open. The page holds each folded block once, and the blocks are alike, so
// opening one is stacking copies of it and moving down whatever lies below. In a picture that flows
// right, "down", "top" and "y" all mean along the flow.
/* global svg, range, numberIn, makeButton */
/* exported Picture */

const BLOCK_GAP = 24;
const MOST_OPENED = 3000; // Boxes that one click may add.

// The attributes along the flow, and what takes a point to or from the picture's own axes.
const FLOWS = {
  down: {start: "y", size: "height", point: (x, y) => [x, y]},
  right: {start: "x", size: "width", point: (x, y) => [y, x]},
};

function parseMembers(text) {
  return text.split(";").map((entry) => {
    const [id, tucked, heat, value, label] = entry.split(",");
    const hosted = tucked ? tucked.split(" ").map(Number) : [];
    return {id: Number(id), tucked: hosted, heat, value: value ? Number(value) : -1, label};
  });
}

function mix(a, b, share) {
  return [a[0] + (b[0] - a[0]) * share, a[1] + (b[1] - a[1]) * share];
}

// The two halves of a Bézier segment.
function splitAt([a, b, c, d], share) {
  const [ab, bc, cd] = [mix(a, b, share), mix(b, c, share), mix(c, d, share)];
  const [left, right] = [mix(ab, bc, share), mix(bc, cd, share)];
  const middle = mix(left, right, share);
  return [[a, ab, left, middle], [middle, right, cd, d]];
}

function splitAtHeight(segment, y) {
  let [low, high] = [0, 1];
  for (let step = 0; step < 16; step++) {
    const share = (low + high) / 2;
    [low, high] = splitAt(segment, share)[1][0][1] < y ? [share, high] : [low, share];
  }
  return splitAt(segment, low);
}

// An edge gets a straight stretch wherever it passes the foot of a box that has grown.
function stretchedPath(path, cuts, {point}) {
  const points = path.match(/-?[\d.]+,-?[\d.]+/g)
    .map((pair) => point(...pair.split(",").map(Number)));
  const pending = [...cuts];
  let shift = 0;
  const spell = (list) => list.map(([x, y]) => point(x, y + shift)).join(" ");
  let result = `M${spell([points[0]])}`;
  for (let start = 0; start + 3 < points.length; start += 3) {
    let segment = points.slice(start, start + 4);
    const isLast = start + 4 === points.length;
    while (pending.length > 0 && (isLast || pending[0].y <= segment[3][1])) {
      const [above, below] = splitAtHeight(segment, pending[0].y);
      result += `C${spell(above.slice(1))}`;
      shift += pending.shift().growth;
      result += `L${spell([below[0]])}`;
      segment = below;
    }
    result += `C${spell(segment.slice(1))}`;
  }
  return result;
}

// Puts the end of a name in rows that were sized for another.
function respell(rows, name) {
  const lengths = rows.map(({textContent}) => textContent.length);
  const room = lengths.reduce((a, b) => a + b);
  let rest = name.length > room ? `…${name.slice(1 - room)}` : name;
  rows.forEach((row, index) => {
    row.textContent = rest.slice(0, lengths[index]);
    rest = rest.slice(lengths[index]);
  });
}

class Picture {
  constructor(source, layers) {
    this.layers = layers;
    this.flow = FLOWS[source.dataset.direction || "down"];
    this.width = numberIn(source, "width");
    this.height = numberIn(source, "height");
    this.closedLength = this[this.flow.size];
    this.definitions = [...source.querySelectorAll(":scope > style, :scope > defs")];
    this.legend = source.querySelector(".legend");
    this.places = new Map(); // A layer's id, to its box and its index among the box's members.
    this.blocks = [];
    this.diagram = this.parse(source, []);
  }

  moveDown(element, shift) {
    if (shift !== 0) {
      element.setAttribute("transform", `translate(${this.flow.point(0, shift)})`);
    }
    return element;
  }

  grow(rectangle, growth) {
    rectangle.setAttribute(this.flow.size, numberIn(rectangle, this.flow.size) + growth);
  }

  // `around` lists the blocks that hold the diagram, from the innermost out.
  parse(parent, around) {
    const diagram = {edges: [], boxes: [], size: 0};
    for (const element of parent.querySelectorAll(":scope > g")) {
      const role = element.getAttribute("class");
      const box = diagram.boxes[diagram.boxes.length - 1];
      if (role === "edge") {
        diagram.edges.push({element, ends: element.dataset.ends.split(" ").map(Number)});
      } else if (role === "frame" || role === "repeat") {
        const inner = this.parse(element, role === "repeat" ? [box, ...around] : around);
        box.frames.push({element, diagram: inner});
        diagram.size += inner.size;
      } else if (role !== "legend") {
        diagram.boxes.push(this.parseBox(element, role, around));
        diagram.size++;
      }
    }
    return diagram;
  }

  parseBox(element, role, around) {
    const outline = element.querySelector("rect");
    const top = numberIn(outline, this.flow.start);
    const box = {element, top, height: numberIn(outline, this.flow.size), frames: [], around};
    if (role === "block") {
      box.count = Number(element.dataset.count);
      box.opened = new Map(); // By the index of the copy that it lies in, the blocks that are open.
      this.blocks.push(box);
    } else if (role === "layer") {
      box.members = parseMembers(element.dataset.members);
      element.removeAttribute("data-members");
      box.members.forEach((member, index) => {
        [member.id, ...member.tucked].forEach((id) => this.places.set(id, {box, index}));
      });
    }
    return box;
  }

  // The id of the drawn layer that a layer is, or is tucked into; undefined if it is not drawn.
  hostOf(id) {
    const place = this.places.get(id);
    return place && place.box.members[place.index].id;
  }

  tuckedInto(id) {
    const place = this.places.get(id);
    return this.hostOf(id) === id ? place.box.members[place.index].tucked : [];
  }

  open(block, outer, indexes) {
    block.opened.set(outer, new Set([...(block.opened.get(outer) || []), ...indexes]));
  }

  // Opens just the blocks that hold a layer, and says whether any was closed.
  reveal(id) {
    let {index} = this.places.get(id);
    let changed = false;
    for (const block of this.places.get(id).box.around) {
      const outer = Math.floor(index / block.count);
      changed = changed || !(block.opened.get(outer) || new Set()).has(index % block.count);
      this.open(block, outer, [index % block.count]);
      index = outer;
    }
    return changed;
  }

  // Opens a closed stretch, as far as the browser can bear; or closes the block of an open one.
  toggle({block, outer, start, end, isOpen}) {
    if (isOpen) {
      block.opened.delete(outer);
      return;
    }
    const most = Math.ceil(MOST_OPENED / block.frames[0].diagram.size);
    this.open(block, outer, range(start, Math.min(end, start + most)));
  }

  openAll() {
    for (const block of this.blocks.filter(({around}) => around.length === 0)) {
      this.toggle({block, outer: 0, start: 0, end: block.count});
    }
  }

  closeAll() {
    this.blocks.forEach((block) => block.opened.clear());
  }

  // Gives a new group. `shown` then has each layer's element, and `handles` each block's stretch.
  render() {
    this.shown = new Map();
    this.handles = new Map();
    const group = svg("g");
    this[this.flow.size] = this.closedLength + this.renderDiagram(this.diagram, [0], group);
    return group;
  }

  // `indexes` are the members that this copy stands for. Returns how much it has grown.
  renderDiagram(diagram, indexes, parent) {
    const parts = diagram.boxes.map((box) =>
      (box.count ? this.renderBlock(box, indexes) : this.renderBox(box, indexes)));
    const cuts = diagram.boxes
      .map((box, index) => ({box, y: box.top + box.height - 1, growth: parts[index].growth}))
      .filter(({growth}) => growth > 0)
      .sort((a, b) => a.y - b.y);
    const sum = (list) => list.reduce((total, {growth}) => total + growth, 0);
    for (const {element, ends} of diagram.edges) {
      const [from, to] = ends.map((index) => diagram.boxes[index]);
      const before = cuts.filter(({box, y}) => y < from.top || box === from);
      const passed = cuts.filter((cut) => cut.y < to.top && !before.includes(cut));
      parent.append(this.renderEdge(element, sum(before), passed));
    }
    diagram.boxes.forEach((box, index) => {
      parent.append(this.moveDown(parts[index].element, sum(cuts.filter(({y}) => y < box.top))));
    });
    return sum(cuts);
  }

  renderEdge(element, shift, passed) {
    const copy = element.cloneNode(true);
    const [path, label] = copy.children;
    if (passed.length > 0) {
      path.setAttribute("d", stretchedPath(path.getAttribute("d"), passed, this.flow));
    }
    if (label) {
      const above = passed.filter(({y}) => y < numberIn(label, this.flow.start));
      this.moveDown(label, above.reduce((total, {growth}) => total + growth, 0));
    }
    return this.moveDown(copy, shift);
  }

  renderBox(box, indexes) {
    const copy = box.element.cloneNode(true);
    if (box.members) {
      this.paint(copy, indexes.map((index) => box.members[index]), box.members.length > 1);
    }
    if (box.frames.length === 0) {
      return {element: copy, growth: 0};
    }
    const frames = box.frames.map(({element, diagram}) => {
      const frame = element.cloneNode();
      frame.append(element.children[0].cloneNode(), element.children[1].cloneNode(true));
      return {frame, growth: this.renderDiagram(diagram, indexes, frame)};
    });
    const growth = Math.max(...frames.map((part) => part.growth));
    copy.querySelectorAll("rect").forEach((rectangle) => this.grow(rectangle, growth));
    frames.forEach(({frame}) => this.grow(frame.firstChild, growth));
    return {element: svg("g", {}, copy, frames.map(({frame}) => frame)), growth};
  }

  // A box that stands for several layers shows the one with the greatest value.
  paint(element, members, isCopy) {
    const worst = members.reduce((a, b) => (b.value > a.value ? b : a));
    const {name} = this.layers[worst.id];
    const others = members.length > 1 ? `\nand ${members.length - 1} like it` : "";
    members.forEach(({id}) => this.shown.set(id, element));
    element.dataset.id = worst.id;
    element.dataset.name = name;
    element.append(svg("title", {}, name + others));
    const nameRows = [...element.querySelectorAll(".called")];
    if (members.length === 1 && isCopy && nameRows.length > 0) {
      respell(nameRows, name);
    }
    const label = element.querySelector(".figure");
    if (label) {
      label.textContent = worst.label || "–";
      for (const shape of element.querySelectorAll("[class^=heat]")) {
        shape.classList.replace(shape.classList[0], worst.label ? `heat${worst.heat}` : "unmarked");
      }
      element.querySelector(".title").classList.toggle("reversed", Number(worst.heat) >= 5);
    }
  }

  // Each open block is a stretch of its own, and so are the closed ones between.
  stretchesOf(block, outer) {
    const opened = block.opened.get(outer) || new Set();
    const stretches = [];
    for (let index = 0; index < block.count; index++) {
      const last = stretches[stretches.length - 1];
      if (last && !last.isOpen && !opened.has(index)) {
        last.end++;
      } else {
        stretches.push({block, outer, start: index, end: index + 1, isOpen: opened.has(index)});
      }
    }
    return stretches;
  }

  renderBlock(block, indexes) {
    const element = svg("g");
    const stem = block.element.querySelector(".stem");
    let shift = 0;
    for (const stretch of this.stretchesOf(block, indexes[0])) {
      const own = range(stretch.start, stretch.end);
      const inner = indexes.flatMap((outer) => own.map((index) => outer * block.count + index));
      const contents = block.frames[0].element.cloneNode();
      const growth = this.renderDiagram(block.frames[0].diagram, inner, contents);
      const copy = svg("g", {}, this.renderHeading(stretch, contents, growth), contents);
      if (stem && shift > 0) {
        const {point} = this.flow;
        const [x] = point(...stem.getAttribute("d").match(/-?[\d.]+/g));
        const d = `M${point(x, block.top - BLOCK_GAP)}l${point(0, 18)}`;
        copy.prepend(svg("path", {class: "wire", d}));
      }
      element.append(this.moveDown(copy, shift));
      shift += block.height + growth + BLOCK_GAP;
    }
    return {element, growth: shift - BLOCK_GAP - block.height};
  }

  renderHeading(stretch, contents, growth) {
    const {block, start, end, isOpen} = stretch;
    const heading = block.element.cloneNode(true);
    const [outline, badge] = heading.querySelectorAll("rect");
    const [count, names] = heading.querySelectorAll("text");
    this.grow(outline, growth);
    count.textContent = isOpen ? `▾ ${start + 1} of ${block.count}` : `▸ × ${end - start}`;
    const width = Math.max(numberIn(badge, "width"), 6.2 * count.textContent.length + 12);
    badge.setAttribute("width", width);
    count.setAttribute("x", numberIn(badge, "x") + width / 2);
    if (names && end - start < block.count) {
      const scope = isOpen ? this.scopeOf(contents) : `${start + 1} to ${end}`;
      names.textContent = scope.length <= Math.max(12, names.textContent.length) ? scope : "";
    }
    heading.classList.toggle("open", isOpen);
    heading.append(svg("title", {}, isOpen ? "Click to close" : "Click to open"));
    makeButton(badge, `${count.textContent.slice(2)}: ${isOpen ? "close" : "open"}`);
    badge.setAttribute("aria-expanded", isOpen);
    this.handles.set(heading, stretch);
    return heading;
  }

  // The path that the names of a block's layers begin with.
  scopeOf(contents) {
    const names = [...contents.querySelectorAll(".layer")].map(({dataset}) => dataset.name);
    let scope = names[0] || "";
    while (scope && !names.every((name) => name.startsWith(`${scope}/`))) {
      scope = scope.slice(0, Math.max(0, scope.lastIndexOf("/")));
    }
    return scope;
  }
}
