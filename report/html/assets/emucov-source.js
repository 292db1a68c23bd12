// A source page: lines that open, and keys that jump between misses.
"use strict";

const sourceTable = document.getElementById("source");
const stickyBar = document.getElementById("toolbar");
const lineRows = Array.from(sourceTable.tBodies[0].rows);
const { tests: testNames, ...linesByNumber } = pageData();
let currentRow = null;

function lineOf(row) {
  return linesByNumber[row.id.slice(1)];
}

function toggle(row) {
  const opener = row.querySelector(".opener");
  if (!opener) {
    return;
  }
  row.detail?.remove();
  row.detail = row.detail ? null : detailRow(row, lineView(lineOf(row), testNames));
  if (row.detail) {
    row.after(row.detail);
  }
  opener.setAttribute("aria-expanded", Boolean(row.detail));
}

/** Puts beside a line the mnemonics that it executed, as a button that opens it. */
function addOpener(row) {
  const longestList = 8;
  const line = lineOf(row);
  if (!line) {
    return;
  }
  const [copy] = copiesOf(line);
  const instructions = (copy?.instructions ?? []).filter((instruction) => instruction.count > 0 || copy.executed === 0);
  const mnemonics = instructions.slice(0, longestList).map((instruction) => instruction.mnemonic);
  const opener = element("button", "opener", element("span", "", mnemonics.join(" ") + (instructions.length > longestList ? " …" : "")));
  opener.setAttribute("aria-expanded", false);
  opener.title = "Open this line";
  row.lastElementChild.prepend(opener);
  row.classList.add("opens");
  // The index shows the same figure, which inlining can make differ from the runs of this line.
  if (line.functions?.length === 1 && line.functions[0][1] > 0) {
    const count = line.functions[0][1];
    row.querySelector("code").after(element("span", "why entered", `entered ${withCommas(count)} time${count === 1 ? "" : "s"}`));
  }
}

function select(row) {
  currentRow?.classList.remove("current");
  currentRow = row;
  if (row) {
    row.classList.add("current");
    row.tabIndex = -1;
    row.focus({ preventScroll: true });
    remember(null, `#${row.id}`);
  }
}

/** The indices of the rows to stop at: each partly covered line, and the first of each run of missed or undecided ones. */
function findMisses() {
  const misses = [];
  let inMissedRun = false;
  lineRows.forEach((row, index) => {
    const [missed, partial, hit] = [".missed, .undecided", ".partial", ".hit"].map((state) => row.matches(state));
    if (partial || (missed && !inMissedRun)) {
      misses.push(index);
    }
    inMissedRun = missed || (inMissedRun && !partial && !hit);
  });
  return misses;
}

const misses = findMisses();

/** The index of the first row that reaches below a height in the window. */
function firstRowBelow(height) {
  let [low, high] = [0, lineRows.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    [low, high] = lineRows[middle].getBoundingClientRect().bottom > height ? [low, middle] : [middle + 1, high];
  }
  return low;
}

/** Goes on from the highlighted line if that is in view, and otherwise from the lines that are. */
function jumpToMiss(forwards) {
  const first = firstRowBelow(sourceTable.tHead.getBoundingClientRect().bottom + 1);
  const last = firstRowBelow(innerHeight);
  const current = lineRows.indexOf(currentRow);
  const here = current >= first && current <= last ? current : forwards ? first - 1 : last;
  const index = forwards
    ? misses.find((miss) => miss > here) ?? misses[0]
    : misses.findLast((miss) => miss < here) ?? misses.at(-1);
  if (index !== undefined) {
    select(lineRows[index]);
    currentRow.scrollIntoView({ block: "center" });
  }
}

function selectLinkedLine() {
  select(lineRows.find((row) => `#${row.id}` === location.hash) ?? null);
  currentRow?.scrollIntoView({ block: "start" });
}

/** Fixes the columns' widths and divides the lines into groups, so that the browser lays out only those in view. */
function showInGroups() {
  const linesInGroup = 50;
  const narrowestColumns = [3, 1, 4, 8, 8];
  const widths = narrowestColumns.map((narrowest, column) =>
    lineRows.reduce((widest, row) => Math.max(widest, row.cells[column].textContent.length), narrowest));
  widths.forEach((width, column) => sourceTable.style.setProperty(`--column${column + 1}`, `calc(${width}ch + 2 * var(--gap))`));
  const body = sourceTable.tBodies[0];
  body.remove();
  body.replaceChildren();
  for (let first = 0; first < lineRows.length; first += linesInGroup) {
    sourceTable.append(element("tbody", "", lineRows.slice(first, first + linesInGroup)));
  }
  sourceTable.classList.add("ready");
}

/** The table's heading sticks below the toolbar, whose height depends on how it wraps. */
function measureToolbar() {
  document.documentElement.style.setProperty("--toolbar", `${stickyBar.offsetHeight}px`);
}

colourSyntax(lineRows.map((row) => row.querySelector("code")), document.querySelector("h1").textContent);
lineRows.forEach(addOpener);
showInGroups();
measureToolbar();
selectLinkedLine();
addEventListener("resize", measureToolbar);
addEventListener("hashchange", selectLinkedLine);

sourceTable.addEventListener("click", (event) => {
  const row = event.target.closest("tr.opens");
  const isSelectingText = !getSelection().isCollapsed && !event.target.closest(".opener");
  if (row && !event.target.closest("a") && !isSelectingText) {
    select(row);
    toggle(row);
  }
});

for (const [id, forwards] of [["next", true], ["previous", false]]) {
  const button = document.getElementById(id);
  button?.addEventListener("click", () => jumpToMiss(forwards));
  button?.toggleAttribute("disabled", misses.length === 0);
}

document.addEventListener("keydown", (event) => {
  const forwards = { n: true, j: true, p: false, k: false }[event.key];
  if (forwards !== undefined && isShortcut(event)) {
    jumpToMiss(forwards);
  } else if (event.key === "Enter" && currentRow && isShortcut(event) && !event.target.closest("a, button, summary")) {
    toggle(currentRow);
  }
});
