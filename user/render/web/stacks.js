// The profile that html_data.c wrote, and sums over the stacks that the filters let through.
//
// `data.frames` has [name, kind] in order of name, with a 1 after those of a waiting thread's state.
// `data.sides` has one profile, or the two that are compared. `data.stacks` is a flat list of
// numbers. For each stack it has the side, task, count, weight and depth, how many frames repeat
// the previous stack's, and then the other frames.
"use strict";

class Stacks {
  constructor(data) {
    /** @type {{ name: string, kind: string, isThreadState?: number }[]} */
    this.frames = data.frames.map(([name, kind, isThreadState]) => ({ name, kind, isThreadState }));
    this.sides = data.sides;
    this.compares = data.sides.length > 1;
    /** Whether the two sides measure one thing, so that more than shares can be compared. */
    this.hasCosts = data.hasCosts;
    this.statistics = new Statistics(data.limits);
    this.length = data.stackCount;
    this.side = new Uint8Array(this.length);
    this.task = new Uint32Array(this.length);
    this.count = new Float64Array(this.length);
    this.weight = new Float64Array(this.length);
    /** Stack n is path[start[n]] up to path[start[n + 1]], root first. */
    this.start = new Uint32Array(this.length + 1);
    this.path = new Uint32Array(data.frameCount);
    this.deepest = 0;
    this.#unpack(data.stacks);
  }

  /** As in a report, a wait's self cost is its innermost user frame's. Otherwise it is the leaf's. */
  selfFrame(stack) {
    const path = this.path.subarray(this.start[stack], this.start[stack + 1]);
    const leaf = path.at(-1);
    if (!this.frames[leaf].isThreadState) return leaf;
    const isUser = (frame) => !["kernel", "not code"].includes(this.frames[frame].kind);
    const callers = path.slice(0, -1).reverse();
    const isStandIn = (frame) => this.frames[frame].name === "[native only]";
    return callers.find(isUser) ?? callers.find(isStandIn) ?? leaf;
  }

  #unpack(numbers) {
    const { start, path } = this;
    for (let stack = 0, at = 0; stack < this.length; stack++) {
      this.side[stack] = numbers[at++];
      this.task[stack] = numbers[at++];
      this.count[stack] = numbers[at++];
      this.weight[stack] = numbers[at++];
      const depth = numbers[at++];
      const shared = numbers[at++];
      for (let i = 0; i < depth; i++) {
        path[start[stack] + i] = i < shared ? path[start[stack - 1] + i] : numbers[at++];
      }
      start[stack + 1] = start[stack] + depth;
      this.deepest = Math.max(this.deepest, depth);
    }
  }
}

/** Counts and weights, by side. */
class Cost {
  counts = [0, 0];
  weights = [0, 0];

  /** @param {Stacks} stacks */
  add(stacks, stack) {
    const side = stacks.side[stack];
    this.counts[side] += stacks.count[stack];
    this.weights[side] += stacks.weight[stack];
  }
}

/** The stacks of the tasks that `keeps`. Every share is a share of these, by weight. */
class Subset {
  /** @param {Stacks} stacks */
  constructor(stacks, keeps) {
    const kept = stacks.sides.map((side) => side.tasks.map(keeps));
    this.stacks = stacks;
    this.members = new Uint32Array(stacks.length)
      .map((_, stack) => stack)
      .filter((stack) => kept[stacks.side[stack]][stacks.task[stack]]);
    this.total = new Cost();
    const squares = [0, 0];
    for (const stack of this.members) {
      this.total.add(stacks, stack);
      const count = stacks.count[stack];
      if (count) squares[stacks.side[stack]] += stacks.weight[stack] ** 2 / count;
    }
    /** As many equal samples would be as sure as these (Kish); 0 if counts are not samples. */
    this.samples = stacks.sides.map(({ hasSamples }, side) => {
      const effective = this.total.weights[side] ** 2 / squares[side];
      return hasSamples && squares[side] ? Math.min(effective, this.total.counts[side]) : 0;
    });
    this.canJudge = this.samples.every((samples) => samples > 0);
  }

  share(cost, side) {
    return cost.weights[side] && cost.weights[side] / this.total.weights[side];
  }

  /** As in profile/views/weighted_counts.h. */
  count(cost, side) {
    const { isWeighted } = this.stacks.sides[side];
    if (!isWeighted) return cost.counts[side];
    return Math.round(this.share(cost, side) * this.total.counts[side]);
  }

  /** As costs_samples_behind() in profile/views/costs.c. */
  samplesBehind(cost, side) {
    const [own, all] = [cost.counts[side], this.total.counts[side]];
    if (!this.stacks.sides[side]?.isWeighted || own <= 0 || own >= all) return this.samples[side];
    const share = Math.min(1, this.share(cost, side));
    return Math.min(this.samples[side], (own * (all - own)) / (all * share * (1 - share)));
  }

  /** The mean of the sides' shares, so that code which only one side ran is still seen. */
  width(cost) {
    const [before, after] = this.total.weights;
    return (this.share(cost, 0) + this.share(cost, 1)) / (before && after ? 2 : 1);
  }

  /** The change in share; 0 if it is within noise, as one of `tests` changes. */
  change(cost, tests) {
    const shares = [this.share(cost, 0), this.share(cost, 1)];
    const samples = [this.samplesBehind(cost, 0), this.samplesBehind(cost, 1)];
    const isReal = !this.canJudge || this.stacks.statistics.differs(shares, samples, tests);
    return isReal ? shares[1] - shares[0] : 0;
  }

  /** The cost of the stacks that have a marked frame, each counted once. */
  costOfMarked(marks) {
    const { start, path } = this.stacks;
    const cost = new Cost();
    for (const stack of this.members) {
      let at = start[stack];
      while (at < start[stack + 1] && !marks[path[at]]) at++;
      if (at < start[stack + 1]) cost.add(this.stacks, stack);
    }
    return cost;
  }

  /** Self and inclusive cost by function. Recursion counts once. */
  functions() {
    const { frames, start, path } = this.stacks;
    const rowOfFrame = Subset.#rowsOf(frames);
    for (const stack of this.members) {
      const leaf = start[stack + 1] - 1;
      rowOfFrame[this.stacks.selfFrame(stack)].self.add(this.stacks, stack);
      for (let at = start[stack]; at <= leaf; at++) {
        const row = rowOfFrame[path[at]];
        if (row.lastStack === stack || (!row.isCode && at < leaf)) continue;
        row.lastStack = stack;
        row.inclusive.add(this.stacks, stack);
      }
    }
    return [...new Set(rowOfFrame)].filter((row) => row.lastStack >= 0);
  }

  /** As in a report, a function's inlined and called copies are one row; the kernel's is apart. */
  static #rowsOf(frames) {
    const isUser = (kind) => kind !== "kernel" && kind !== "not code";
    let userRow = null;
    return frames.map(({ name, kind }, frame) => {
      if (isUser(kind) && userRow?.name === name) {
        userRow.frames.push(frame);
        return userRow;
      }
      const costs = { self: new Cost(), inclusive: new Cost(), lastStack: -1 };
      const row = { name, kind, isCode: kind !== "not code", frames: [frame], ...costs };
      if (isUser(kind)) userRow = row;
      return row;
    });
  }
}
