// Spends about half a second in hotOuter and hotInner.
function hotInner(x) {
  for (let i = 0; i < 100000; i++) x = (Math.imul(x, 31) + i) | 0;
  return x;
}

function hotOuter() {
  let x = 1;
  for (let i = 0; i < 3000; i++) x = hotInner(x);
  return x;
}

console.log(hotOuter());
