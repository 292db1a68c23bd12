// The profile page: the flame graph, and functions that open into their callers, callees and mix.
"use strict";

const profile = pageData();
const functionSection = document.getElementById("functions");
const longestList = 12;

function smallTable(headings, rows) {
  const tableRow = (tag, cells) => element("tr", "", cells.map((cell, index) => element(tag, index ? "" : "text", cell)));
  const body = element("tbody", "", rows.slice(0, longestList).map((cells) => tableRow("td", cells)));
  const view = element("div", "copy", element("table", "", element("thead", "", tableRow("th", headings)), body));
  if (rows.length > longestList) {
    const more = element("button", "link", `${withCommas(rows.length - longestList)} more`);
    more.addEventListener("click", () => {
      rows.slice(longestList).forEach((cells) => body.append(tableRow("td", cells)));
      more.remove();
    });
    view.append(more);
  }
  return view;
}

function routineLink(index) {
  const { name, classes } = profile.routines[index];
  const hasRow = classes.length > 0;
  if (!hasRow) {
    return name;
  }
  const link = element("button", "link", name);
  link.addEventListener("click", () => showRoutine(index));
  return link;
}

function routineView(routine) {
  const neighbours = (list) => list.map(([index, calls, ir]) => [routineLink(index), withCommas(calls), withCommas(ir)]);
  const total = routine.classes.reduce((sum, [, count]) => sum + count, 0);
  const shares = (list) => list.map(([name, count]) => [name, withCommas(count), percentOf(count, total)]);
  const tables = [
    [["Caller", "Calls", "Inclusive Ir"], neighbours(routine.callers)],
    [["Callee", "Calls", "Inclusive Ir"], neighbours(routine.callees)],
    [["Class", "Count", "Share"], shares(routine.classes)],
    [["Mnemonic", "Count", "Share"], shares(routine.mnemonics)],
  ];
  return element("div", "copies", tables.filter(([, rows]) => rows.length > 0).map((table) => smallTable(...table)));
}

function setOpen(row, open) {
  row.detail?.remove();
  row.detail = open ? detailRow(row, routineView(profile.routines[row.dataset.routine])) : null;
  row.querySelector(".opener").setAttribute("aria-expanded", open);
  if (open) {
    row.after(row.detail);
  }
}

function showRoutine(index) {
  const row = List.bySection.get(functionSection).reveal(`<tr data-routine="${index}"`);
  setOpen(row, true);
  row.scrollIntoView({ block: "center" });
  row.querySelector(".opener").focus({ preventScroll: true });
}

functionSection.addEventListener("click", (event) => {
  const row = event.target.closest("tr[data-routine]");
  if (row && !event.target.closest("a")) {
    setOpen(row, !row.detail);
  }
});

const wholeRun = { name: "all", own: false, depth: 0, start: 0, width: profile.total };
const flameBoxes = [wholeRun].concat(
  profile.flame.map(([index, depth, start, width]) => {
    const { name, own } = profile.routines[index];
    return { name, own, depth: depth + 1, start, width };
  }),
);

/** A function has the same shade wherever it appears. */
function shadeOf(name) {
  return Array.from(name).reduce((hash, character) => (hash * 31 + character.codePointAt(0)) % 9973, 0) % 4;
}

/** Draws the boxes above and below `focus`, which takes the whole width. */
function drawFlame(graph, focus) {
  const rowHeight = 22;
  const narrowest = 0.001;
  const nodes = [];
  let depth = 0;
  for (const box of flameBoxes) {
    const left = Math.max(0, (box.start - focus.start) / focus.width);
    const right = Math.min(1, (box.start + box.width - focus.start) / focus.width);
    if (right - left >= narrowest) {
      const node = element("button", box.own ? `shade${shadeOf(box.name)}` : "library", box.name);
      node.title = `${box.name}\n${withCommas(Math.round(box.width))} Ir, ${percentOf(box.width, profile.total)}`;
      node.style.left = `${100 * left}%`;
      node.style.width = `${100 * (right - left)}%`;
      node.style.top = `${box.depth * rowHeight}px`;
      node.addEventListener("click", () => drawFlame(graph, box));
      nodes.push(node);
      depth = Math.max(depth, box.depth);
    }
  }
  graph.replaceChildren(element("div", "", nodes));
  graph.style.height = `${(depth + 1) * rowHeight}px`;
}

const flameGraph = document.getElementById("flame");
if (flameGraph) {
  drawFlame(flameGraph, wholeRun);
}
