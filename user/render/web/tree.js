// The call tree of a subset, from the roots or from the leaves. A box gets its children only when
// someone asks for them, so a view costs as much as there is to see.
"use strict";

class Box extends Cost {
  /** @type {Box[] | null} */
  children = null;
  /** The box's stacks are tree.order[first] up to tree.order[end]. */
  first = 0;
  end = 0;
  /** Of 1. */
  left = 0;
  width = 0;

  /** The root has no parent, and its frame is -1. */
  constructor(parent, frame) {
    super();
    this.parent = parent;
    this.frame = frame;
    this.depth = parent ? parent.depth + 1 : 0;
  }
}

class Tree {
  #tests = 0;

  /** @param {Subset} subset */
  constructor(subset, isInverted) {
    this.subset = subset;
    this.stacks = subset.stacks;
    this.isInverted = isInverted;
    this.order = subset.members.slice();
    this.root = Object.assign(new Box(null, -1), subset.total, { width: 1 });
    this.root.end = this.order.length;
    /** Room to work in, for #split(). */
    this.childOfFrame = new Array(this.stacks.frames.length).fill(null);
  }

  frameOf(box) {
    return this.stacks.frames[box.frame] ?? { name: "all", kind: "not code" };
  }

  /** In order of name; or, where the question is which leaves cost most, widest first. */
  childrenOf(box) {
    return (box.children ??= this.#split(box));
  }

  /** -1 past the stack's end. */
  #frameAt(stack, depth) {
    const { start, path } = this.stacks;
    if (depth >= start[stack + 1] - start[stack]) return -1;
    return path[this.isInverted ? start[stack + 1] - 1 - depth : start[stack] + depth];
  }

  /** A counting sort of the box's stacks by their next frame. Those that end here go last. */
  #split(box) {
    const members = this.order.slice(box.first, box.end);
    const children = [];
    for (const stack of members) {
      const frame = this.#frameAt(stack, box.depth);
      if (frame < 0) continue;
      const child = (this.childOfFrame[frame] ??= new Box(box, frame));
      if (child.end++ === 0) children.push(child);
      child.add(this.stacks, stack);
    }
    for (const child of children) child.width = this.subset.width(child);
    children.sort((a, b) => (this.isInverted && b.width - a.width) || a.frame - b.frame);
    let { first: next, left } = box;
    for (const child of children) {
      const size = child.end;
      child.first = child.end = next;
      child.left = left;
      next += size;
      left += child.width;
    }
    for (const stack of members) {
      const frame = this.#frameAt(stack, box.depth);
      this.order[frame < 0 ? next++ : this.childOfFrame[frame].end++] = stack;
    }
    for (const child of children) this.childOfFrame[child.frame] = null;
    return children;
  }

  /** The box that has the same path as one of another tree, or as much of that path as there is. */
  find(other) {
    const frames = [];
    for (let box = other; box.parent; box = box.parent) frames.push(box.frame);
    let found = this.root;
    for (const frame of frames.reverse()) {
      const child = this.childrenOf(found).find((box) => box.frame === frame);
      if (!child) break;
      found = child;
    }
    return found;
  }

  /** The change in a box's share, or 0 if it is within noise. svg.c judges in the same way. */
  change(box) {
    if (this.subset.canJudge && !this.#isTested(box)) return 0;
    return this.subset.change(box, (this.#tests ||= this.#countTests() || 1));
  }

  #isTested(box) {
    return box.counts[0] + box.counts[1] >= this.stacks.statistics.limits.fewestTested;
  }

  /** A box that holds the same stacks as its parent is not another test. */
  #countTests() {
    let tests = 0;
    for (const waiting = this.subset.canJudge ? [this.root] : []; waiting.length; ) {
      const box = waiting.pop();
      for (const child of this.childrenOf(box)) {
        if (!this.#isTested(child)) continue;
        if (child.end - child.first < box.end - box.first) tests++;
        waiting.push(child);
      }
    }
    return tests;
  }
}
