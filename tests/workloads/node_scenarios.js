// node_scenarios.js SCENARIO SECONDS: prints the callers of spin(), as V8 sees them, and spins there.
'use strict';
const fs = require('fs');
const path = require('path');
const vm = require('vm');
const threads = require('worker_threads');

const [scenario, seconds] = threads.workerData ?? process.argv.slice(2);
const told = new Set();
const NONE = 0;
let sink = 0;

function describe(site) {
  const file = path.basename(site.getFileName() ?? '<eval>');
  return `${site.getFunctionName() || '<anonymous>'} (${file}:${site.getLineNumber()})`;
}

function tell() {
  const holder = {};
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, sites) => sites;
  Error.captureStackTrace(holder, spin);
  const sites = holder.stack.filter((site) => site.getLineNumber() && !site.isAsync());
  const line = sites.map(describe).reverse().join(';');
  if (!told.has(line)) fs.appendFileSync(process.env.TOLD ?? 1, `${line}\n`);
  told.add(line);
}

// With no turns, it tells its callers.
function spin(turns) {
  if (turns === NONE) tell();
  let sum = sink;
  for (let i = 0; i < turns; i++) sum = (Math.imul(sum, 31) + i) | 0; // the hot line
  sink = sum;
  return sum;
}

// See tests/support/pacing.py.
function awaitProfiler() {
  if (!process.env.AWAITS_PROFILER) return;
  fs.writeSync(0, '\n');
  fs.readSync(0, Buffer.alloc(1));
}

function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

// Calls `work` with no turns, and then with some until its share of the time is up. The loop is on
// one line, since Maglev in Node 24 gives that line to all of a loop's body.
function repeat(work, share = 1, turns = 20000) {
  let end;
  const goesOn = (round) => round % 16 !== 1 || cpuSeconds() < (end ??= cpuSeconds() + seconds * share);
  for (let round = 0; goesOn(round); round++) work(round ? turns : NONE);
  awaitProfiler();
}

class Job {
  constructor(turns) {
    this.result = turns < 0 ? 0 : spin(turns);
  }

  run(turns) {
    return spin(turns) + 1;
  }

  static create(turns) {
    return new Job(turns);
  }
}

function größe(turns) {
  return 計算(turns) + 1;
}

function 計算(turns) {
  return 𝒻(turns) + 1;
}

function 𝒻(turns) {
  return spin(turns) + 1;
}

function* produce(turns) {
  yield spin(turns);
}

function descend(depth, turns) {
  return depth ? descend(depth - 1, turns) + 1 : spin(turns);
}

function inner(turns) {
  return spin(turns) + 1;
}

function middle(turns) {
  return inner(turns) + 1;
}

function outer(turns) {
  return middle(turns) + 1;
}

function tiny(number) {
  return number + 1;
}

function small(number) {
  return tiny(number) + tiny(number + 1);
}

function caller(number) {
  return small(number) + small(number + 1);
}

// Each function is called only by the one whose name has the same number.
function makeAndFree(number) {
  const source = `(function made${number}(spin, turns) {
    function called${number}() { return spin(turns) + 1; }
    return called${number}() + 1;
  })`;
  const made = vm.runInThisContext(source, { filename: `made${number}.js` });
  for (let i = 0; i < 100; i++) made(spin, i ? 20000 : NONE);
}

function rest() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000 * seconds);
}

function nap() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
}

const scenarios = {
  calls() {
    const job = new Job(-1);
    const works = [
      (turns) => job.run(turns),
      (turns) => Job.create(turns),
      (turns) => [turns].map(größe),
      (turns) => produce(turns).next(),
      (turns) => descend(60, turns),
    ];
    for (const work of works) repeat(work, 1 / works.length);
  },
  inlining() {
    repeat(outer, 1, 300);
  },
  // It allocates nothing, so the collector never moves a function.
  settled() {
    for (let turns = NONE; ; turns = 20000) outer(turns);
  },
  // Most of the time goes to entering and leaving functions.
  prologues() {
    repeat(function calling(turns) {
      for (let i = 0; i < turns; i++) sink = caller(i);
    });
  },
  // Node's C++ calls back, twice over.
  native() {
    const value = { toJSON: () => vm.runInThisContext('(f) => f()')(() => spin(value.turns)) };
    repeat(function encoding(turns) {
      value.turns = turns;
      JSON.stringify(value);
    }, 1, 500000);
  },
  addon() {
    const addon = { exports: {} };
    process.dlopen(addon, process.env.ADDON);
    repeat(function toC(turns) {
      addon.exports.throughC(function fromC() { return spin(turns) + 1; });
    }, 1, 200000);
  },
  matching() {
    const [narrow, wide] = ['ab'.repeat(300), '計算'.repeat(300)];
    repeat(function matcher() {
      sink += /(a|b)*c/.test(narrow) + /(計|算)*c/.test(wide);
    });
  },
  async awaiting() {
    await null;
    repeat(outer);
  },
  workers() {
    if (threads.isMainThread) {
      for (let i = 0; i < 2; i++) new threads.Worker(__filename, { workerData: [scenario, seconds] });
    }
    setImmediate(() => repeat(threads.isMainThread ? outer : größe));
  },
  // Needs --expose-gc.
  moving() {
    const end = cpuSeconds() + Number(seconds);
    for (let number = 100; cpuSeconds() < end; number++) {
      makeAndFree(number);
      globalThis.gc();
    }
    awaitProfiler();
  },
  sleeping() {
    for (const work of [spin, rest]) work(NONE);
  },
  napping() {
    for (let work = spin; ; work = nap) work(NONE);
  },
};

awaitProfiler();
scenarios[scenario]();
