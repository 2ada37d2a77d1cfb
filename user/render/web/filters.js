// The menus that narrow the page to a thread or a container. One with no choice stays hidden.
"use strict";

class Filters {
  /** @param {Stacks} stacks */
  constructor(stacks, react) {
    const tasks = Filters.#tasksOf(stacks);
    this.menus = [
      Filters.#fill(byId("thread"), "All threads", Filters.#threads(tasks, stacks.compares)),
      Filters.#fill(byId("container"), "All containers", Filters.#containers(tasks)),
    ];
    for (const { select } of this.menus) select.addEventListener("change", react);
  }

  keeps = (task) => this.menus.every((menu) => menu.choices[menu.select.selectedIndex].keeps(task));

  /** Those that ran, each with its share. */
  static #tasksOf(stacks) {
    const weights = stacks.sides.map((side) => side.tasks.map(() => 0));
    stacks.weight.forEach((weight, n) => (weights[stacks.side[n]][stacks.task[n]] += weight));
    return stacks.sides.flatMap(({ tasks }, side) => {
      const total = weights[side].reduce((sum, weight) => sum + weight, 0) * stacks.sides.length;
      const shared = tasks.map((task, id) => ({ ...task, share: weights[side][id] / total }));
      return shared.filter((task) => task.share > 0);
    });
  }

  /** Busiest first. */
  static #group(tasks, field) {
    const groups = new Map();
    for (const task of tasks) {
      const key = task[field];
      if (!groups.has(key)) groups.set(key, { key, share: 0, tasks: [] });
      groups.get(key).share += task.share;
      groups.get(key).tasks.push(task);
    }
    return [...groups.values()].sort((a, b) => b.share - a.share);
  }

  /** Each name, and under it the threads that have it. Between two runs, only names carry over. */
  static #threads(tasks, compares) {
    const groups = Filters.#group(tasks, "name");
    return groups.flatMap(({ key: name, tasks: named }) => {
      const label = name || "[unnamed]";
      const byName = { label, keeps: (task) => task.name === name };
      const threads = Filters.#group(named, "tid");
      if (compares || threads.length === 1) return [byName];
      const indent = groups.length > 1 ? "\u2003" : "";
      const each = threads.map(({ key: tid }) => ({
        label: `${indent}${label} · ${tid}`,
        keeps: (task) => task.name === name && task.tid === tid,
      }));
      return indent ? [{ ...byName, label: `${label} (${each.length} threads)` }, ...each] : each;
    });
  }

  static #containers(tasks) {
    return Filters.#group(tasks, "container").map(({ key }) => ({
      label: key || "[host]",
      keeps: (task) => task.container === key,
    }));
  }

  static #fill(select, everything, some) {
    const choices = [{ label: everything, keeps: () => true }, ...some];
    for (const { label } of choices) select.append(new Option(label));
    select.hidden = some.length < 2;
    return { select, choices };
  }
}
