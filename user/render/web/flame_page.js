// Ties the controls to the graph and the table.
"use strict";

class FlamePage {
  /** By frame, those that the search matches; or null. */
  matches = null;
  /** The subset with no filter, which is the first. */
  whole = null;

  /** @param {Stacks} stacks */
  constructor(stacks, annotations) {
    this.stacks = stacks;
    this.filters = new Filters(stacks, () => this.#filter());
    this.annotation = new AnnotationPane(annotations);
    this.graph = new Graph(stacks.deepest, (box) => this.annotation.show(stacks.frames[box.frame]));
    this.table = new FunctionTable(stacks.compares, () => {
      this.#highlight();
      this.annotation.show(this.table.picked);
      this.annotation.pane.scrollIntoView({ block: "nearest" });
    });
    this.#listen();
    this.#filter();
  }

  #listen() {
    const { graph, table } = this;
    const search = byId("search");
    search.addEventListener("input", () => this.#search());
    onToggle(byId("regex"), () => this.#search());
    onToggle(byId("invert"), () => this.#draw());
    byId("reset").addEventListener("click", () => graph.zoom(graph.tree.root));
    byId("help").addEventListener("click", () => byId("keys").showModal());
    byId("close-keys").addEventListener("click", () => byId("keys").close());
    addEventListener("themechange", () => this.#writeLegend());
    onKeys(search, {
      Enter: () => table.focus(),
      Escape: () => (this.#clearSearch(), search.blur()),
    });
    onKeys(document, {
      "/": () => (search.focus(), search.select()),
      "?": () => byId("help").click(),
      0: () => byId("reset").click(),
      i: () => byId("invert").click(),
      g: () => graph.pane.focus(),
      f: () => table.focus(),
      Backspace: () => graph.zoom(graph.zoomed.parent),
      Escape: () => this.#stepBack(),
    });
  }

  #stepBack() {
    if (this.table.picked) this.table.pick(null);
    else if (!this.annotation.pane.hidden) this.annotation.show(null);
    else if (byId("search").value) this.#clearSearch();
    else byId("reset").click();
  }

  #filter() {
    const subset = (this.subset = new Subset(this.stacks, this.filters.keeps));
    this.whole ??= subset;
    const parts = this.stacks.sides.map((_, side) => {
      const share = formatShare(this.whole.share(subset.total, side));
      const isPart = subset.members.length < this.whole.members.length;
      return amountText(subset, subset.total, side) + (isPart ? ` · ${share} of the profile` : "");
    });
    byId("selected").textContent = parts.join("  →  ");
    this.table.show(subset);
    this.#draw();
    this.#highlight();
    this.#writeLegend();
  }

  #draw() {
    this.graph.show(new Tree(this.subset, isPressed(byId("invert"))));
  }

  #clearSearch() {
    byId("search").value = "";
    this.#search();
  }

  /** Case counts only if the text has a capital. Null for a regular expression that is wrong. */
  static #pattern(text) {
    const source = isPressed(byId("regex")) ? text : text.replace(/[^\w\s]/g, "\\$&");
    try {
      return new RegExp(source, text === text.toLowerCase() ? "i" : "");
    } catch {
      return null;
    }
  }

  #search() {
    const text = byId("search").value;
    const pattern = text && FlamePage.#pattern(text);
    this.matches = pattern ? this.stacks.frames.map(({ name }) => pattern.test(name)) : null;
    this.table.narrow(this.matches);
    this.table.pick(null);
  }

  /** A picked function goes before the search. */
  #highlight() {
    const { picked } = this.table;
    const marks = picked
      ? this.stacks.frames.map((_, frame) => picked.frames.includes(frame))
      : this.matches;
    const problem = byId("search").value ? "Not a regular expression" : "";
    this.graph.highlight(marks);
    byId("matched").textContent = marks ? this.#describeMarked(marks) : problem;
  }

  #describeMarked(marks) {
    const cost = this.subset.costOfMarked(marks);
    if (!this.subset.width(cost)) return "No match";
    const shares = this.stacks.sides.map((_, side) => shareText(this.subset, cost, side));
    return `Matched ${shares.join(" → ")}`;
  }

  #writeLegend() {
    const kinds = new Set(this.stacks.frames.map((frame) => frame.kind));
    const keys = this.stacks.compares
      ? [
          ["larger share", colourOfChange(0.5)],
          ["smaller share", colourOfChange(-0.5)],
          [noChangeText(this.subset), colourOfChange(0)],
        ]
      : Object.keys(COLOURS).flatMap((kind) => (kinds.has(kind) ? [[kind, colourOf(kind)]] : []));
    const entries = keys.map(([name, colour]) => {
      const swatch = element("i");
      swatch.style.background = colour;
      return element("span", {}, swatch, name);
    });
    byId("legend").replaceChildren(...entries);
  }
}

{
  const data = readPageData();
  new FlamePage(new Stacks(data), data.annotations);
}
