// The flame graph: layout, zoom, the pointer and the keys. The canvas is only as large as the pane
// that shows it, and is painted again as the pane scrolls.
"use strict";

class Graph {
  /** In pixels. Neighbours narrower than this are drawn as one pale strip. */
  static NARROWEST = 1;

  pane = byId("graph");
  canvas = this.pane.querySelector("canvas");
  /** @type {Tree} */
  tree;
  /** The box that fills the width, and the one that the pointer or the keys are on. */
  zoomed;
  current;
  /** By frame, those to highlight; or null. */
  marks = null;
  /** By depth, { box, x, width } from left to right. A strip has no box. */
  rows = [];
  width = 0;
  #isPaintDue = false;

  /** `react` is told of a box that the reader chooses. */
  constructor(deepest, react) {
    const { pane, canvas } = this;
    const choose = (box) => box && (this.zoom(box), react(box));
    const height = `${Math.max(deepest + 1, 4) * ROW_HEIGHT}px`;
    pane.style.height = `min(${height}, 48vh)`;
    pane.addEventListener("scroll", () => this.#paintSoon());
    pane.addEventListener("focus", () => this.#point(this.current ?? this.zoomed));
    canvas.addEventListener("mousemove", (event) => this.#hover(event));
    canvas.addEventListener("mouseleave", () => this.#point(null));
    canvas.addEventListener("click", (event) => choose(this.#boxAt(event)));
    addEventListener("themechange", () => this.#paintSoon());
    new ResizeObserver(() => this.#resize()).observe(pane);
    onKeys(pane, {
      ArrowLeft: () => this.#moveSideways(-1),
      ArrowRight: () => this.#moveSideways(1),
      ArrowUp: () => this.#moveVertically(!this.tree.isInverted),
      ArrowDown: () => this.#moveVertically(this.tree.isInverted),
      Enter: () => choose(this.current),
    });
  }

  /** The zoom stays as far as the new tree has that path. */
  show(tree) {
    const keepsZoom = this.tree?.isInverted === tree.isInverted;
    this.tree = tree;
    this.zoom(keepsZoom ? tree.find(this.zoomed) : tree.root);
  }

  zoom(box) {
    if (!box) return;
    this.zoomed = box;
    byId("reset").disabled = !box.parent;
    this.#layOut();
    this.#scrollToZoomed();
    this.#point(box.parent || document.activeElement === this.pane ? box : null);
  }

  highlight(marks) {
    this.marks = marks;
    this.#paintSoon();
  }

  #resize() {
    if (this.pane.clientWidth !== this.width) {
      this.#layOut();
      this.#scrollToZoomed();
    }
    this.#paintSoon();
  }

  #layOut() {
    this.width = this.pane.clientWidth;
    this.rows = [];
    for (let box = this.zoomed; box; box = box.parent) {
      this.rows.push([{ box, x: 0, width: this.width }]);
    }
    this.rows.reverse();
    for (let row = this.rows.at(-1); (row = this.#rowAfter(row)).length; ) this.rows.push(row);
    byId("extent").style.height = `${this.rows.length * ROW_HEIGHT}px`;
  }

  #rowAfter(parents) {
    const scale = this.width / this.zoomed.width;
    const row = [];
    for (const { box: parent } of parents.filter((place) => place.box)) {
      let strip = null;
      for (const box of this.tree.childrenOf(parent)) {
        const x = (box.left - this.zoomed.left) * scale;
        const width = box.width * scale;
        if (width >= Graph.NARROWEST) {
          row.push({ box, x, width });
          strip = null;
        } else if (strip) {
          strip.width += width;
        } else {
          row.push((strip = { box: null, x, width }));
        }
      }
    }
    return row.filter(({ width }) => width >= Graph.NARROWEST / 2);
  }

  /** Where a row is in the pane, as it is scrolled now. Flames rise; inverted ones hang. */
  #topOf(depth) {
    const { scrollTop, clientHeight } = this.pane;
    if (this.tree.isInverted) return depth * ROW_HEIGHT - scrollTop;
    const height = Math.max(this.rows.length * ROW_HEIGHT, clientHeight);
    return height - (depth + 1) * ROW_HEIGHT - scrollTop;
  }

  /** Leaves a few of its callers in sight, to click on the way back. */
  #scrollToZoomed() {
    const top = this.#topOf(Math.max(this.zoomed.depth - 3, 0));
    this.pane.scrollTop += this.tree.isInverted ? top : top + ROW_HEIGHT - this.pane.clientHeight;
  }

  #paintSoon() {
    if (this.#isPaintDue) return;
    this.#isPaintDue = true;
    requestAnimationFrame(() => {
      this.#isPaintDue = false;
      this.#paint();
    });
  }

  #paint() {
    const height = this.pane.clientHeight;
    const painter = new Painter(this.canvas, this.width, height);
    const [origin, step] = [this.#topOf(0), this.#topOf(1) - this.#topOf(0)];
    this.rows.forEach((row, depth) => {
      const y = Math.round(origin + depth * step);
      if (y <= -ROW_HEIGHT || y >= height) return;
      for (const place of row) this.#paintPlace(painter, place, y);
    });
  }

  #paintPlace(painter, { box, x, width }, y) {
    if (!box) {
      painter.fill(x, y, width, colourOf("not code"), 0.55);
      return;
    }
    const isMarked = this.marks?.[box.frame];
    const isFaint = box.depth < this.zoomed.depth || (this.marks && !isMarked);
    painter.fill(x, y, width, isMarked ? colourOf("match") : this.#colour(box), isFaint ? 0.45 : 1);
    painter.label(x, y, width, this.tree.frameOf(box).name, isFaint ? 0.7 : 1);
    if (box === this.current) painter.outline(x, y, width);
  }

  #colour(box) {
    if (!this.tree.stacks.compares) return colourOfFrame(this.tree.frameOf(box));
    return colourOfChange(this.tree.change(box) / (2 * box.width));
  }

  #boxAt({ offsetX, offsetY }) {
    const fromRoot = Math.floor((offsetY - Math.round(this.#topOf(0))) / ROW_HEIGHT);
    const row = this.rows[this.tree.isInverted ? fromRoot : -fromRoot];
    return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.box;
  }

  #point(box) {
    const hint = this.tree.order.length ? "Click a box to zoom in." : "There is nothing to draw.";
    const parts = box ? describeBox(this.tree, box) : [element("span", {}, hint)];
    parts[0].classList.add("one-line");
    this.current = box;
    byId("detail").replaceChildren(...parts);
    byId("tooltip").hidden = true;
    this.#paintSoon();
  }

  #hover(event) {
    const box = this.#boxAt(event);
    const tooltip = byId("tooltip");
    if (box !== this.current) this.#point(box);
    this.canvas.style.cursor = box ? "pointer" : "";
    if (!box) return;
    if (tooltip.hidden) tooltip.replaceChildren(...describeBox(this.tree, box));
    tooltip.hidden = false;
    const room = document.documentElement.clientWidth - tooltip.offsetWidth - 8;
    const fitsBelow = event.clientY + 20 + tooltip.offsetHeight < innerHeight;
    const y = event.clientY + (fitsBelow ? 20 : -12 - tooltip.offsetHeight);
    tooltip.style.translate = `${Math.min(event.clientX + 12, room)}px ${Math.max(y, 0)}px`;
  }

  #boxesAt(depth) {
    return (this.rows[depth] ?? []).map((place) => place.box).filter(Boolean);
  }

  #moveSideways(step) {
    const from = this.current ?? this.zoomed;
    const boxes = this.#boxesAt(from.depth);
    this.#moveTo(boxes[boxes.indexOf(from) + step]);
  }

  /** Away from the root, the widest child is next. */
  #moveVertically(leavesRoot) {
    const from = this.current ?? this.zoomed;
    const children = this.#boxesAt(from.depth + 1).filter((box) => box.parent === from);
    this.#moveTo(leavesRoot ? children.sort((a, b) => b.width - a.width)[0] : from.parent);
  }

  #moveTo(box) {
    if (!box) return;
    const top = this.#topOf(box.depth);
    const below = top + ROW_HEIGHT - this.pane.clientHeight;
    this.pane.scrollTop += Math.min(top, 0) + Math.max(below, 0);
    this.#point(box);
  }
}
