// Zoom and search for the SVG. It reads all that it needs from the boxes that svg.c drew.
"use strict";
(() => {
  const [MARGIN, GRAPH_WIDTH, CHARACTER_WIDTH, TEXT_INSET, BASELINE] = [12, 1176, 6.65, 3, 12];
  const status = document.getElementById("status");
  const searchButton = document.getElementById("search");

  // In the order drawn: each box is followed by all that stand on it.
  const boxes = [...document.getElementById("boxes").children].map((group) => {
    const [title, rect, label] = group.children;
    const tooltip = title.textContent;
    const [x, y, width] = ["x", "y", "width"].map((name) => Number(rect.getAttribute(name)));
    const name = tooltip.slice(0, tooltip.lastIndexOf(" ("));
    return { group, rect, label, tooltip, name, x, y, width };
  });
  if (!boxes.length) return;
  const boxOfGroup = new Map(boxes.map((box) => [box.group, box]));

  function place(box, x, width) {
    const room = Math.floor((width - 2 * TEXT_INSET) / CHARACTER_WIDTH);
    box.rect.setAttribute("x", x);
    box.rect.setAttribute("width", width);
    if (room < 3 && !box.label) return;
    box.label ??= box.group.appendChild(document.createElementNS(box.group.namespaceURI, "text"));
    box.label.setAttribute("x", x + TEXT_INSET);
    box.label.setAttribute("y", box.y + BASELINE);
    const text = box.name.length > room ? box.name.slice(0, room - 1) + "…" : box.name;
    box.label.textContent = room < 3 ? "" : text;
  }

  function zoom(target) {
    const start = boxes.indexOf(target);
    const scale = GRAPH_WIDTH / target.width;
    for (const box of boxes) box.group.classList.add("hidden");
    for (let i = start, y = target.y; i >= 0; i--) {
      if (boxes[i].y <= y) continue;
      y = boxes[i].y;
      boxes[i].group.classList.replace("hidden", "caller");
      place(boxes[i], MARGIN, GRAPH_WIDTH);
    }
    for (let i = start; i === start || boxes[i]?.y < target.y; i++) {
      boxes[i].group.classList.remove("hidden", "caller");
      place(boxes[i], MARGIN + (boxes[i].x - target.x) * scale, boxes[i].width * scale);
    }
  }

  function search(text) {
    let matched = 0;
    let outermost = null;
    for (const box of boxes) {
      const matches = box !== boxes[0] && !!text && box.name.toLowerCase().includes(text);
      box.group.classList.toggle("match", matches);
      if (outermost && box.y >= outermost.y) outermost = null;
      if (matches && !outermost) matched += (outermost = box).width;
    }
    const share = ((100 * matched) / GRAPH_WIDTH).toFixed(1);
    searchButton.textContent = text ? `"${text}": ${share}% of the width drawn` : "Search (/)";
  }

  const ask = () => search((prompt("Highlight the functions whose name has:") ?? "").toLowerCase());
  const boxAt = (event) => boxOfGroup.get(event.target.parentNode);

  searchButton.textContent = "Search (/)";
  searchButton.addEventListener("click", ask);
  addEventListener("click", (event) => boxAt(event) && zoom(boxAt(event)));
  addEventListener("mouseover", (event) => (status.textContent = boxAt(event)?.tooltip ?? ""));
  addEventListener("keydown", (event) => {
    if (event.key === "/") {
      event.preventDefault();
      ask();
    } else if (event.key === "Escape") {
      search("");
      zoom(boxes[0]);
    }
  });
})();
