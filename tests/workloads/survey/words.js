// Sorts and rewrites strings, much of it in V8's builtins, which have no CFI.
function work() {
  const rows = Array.from({ length: 5000 }, (_, n) => ({ key: (n * 7919) % 5003, text: `row ${n}` }));
  rows.sort((a, b) => a.key - b.key);
  return new Map(rows.map((row) => [row.text.replace(/o/, "0"), row])).size;
}

while (process.cpuUsage().user < 2e6) work();
