// A source page: lines that open into their instructions, and keys that jump between misses.
"use strict";

const isStatic = document.body.classList.contains("static");
const sourceTable = document.getElementById("source");
const lineRows = Array.from(sourceTable.tBodies[0].rows);
const copiesByLine = pageData();
let currentRow = null;

/** The copies of a line's code: one for each function, binary and architecture that has it. */
function copiesOf(row) {
  return (copiesByLine[row.id.slice(1)] ?? []).map((copy) => ({
    name: copy.name,
    instructions: copy.rows.map(([address, mnemonic, operands, kind, count, remark, outcomeMissed]) => ({
      address, mnemonic, operands, kind, count, remark, outcomeMissed,
    })),
  }));
}

function instructionRow(instruction) {
  const [state, mark] =
    isStatic ? ["", ""]
    : instruction.count === 0 ? ["missed", "✗"]
    : instruction.outcomeMissed ? ["partial", "◐"]
    : ["hit", "✓"];
  return element("tr", state,
    element("td", "mark", mark),
    element("td", "count", isStatic ? "" : withCommas(instruction.count)),
    element("td", "address", instruction.address),
    element("td", "mnemonic", instruction.mnemonic),
    element("td", "", instruction.operands),
    element("td", "remark", instruction.remark));
}

/** As in "ldr 2,000 · str 1,000". */
function mixOf(instructions, property) {
  const counts = new Map();
  for (const instruction of instructions) {
    const name = instruction[property];
    counts.set(name, (counts.get(name) ?? 0) + (isStatic ? 1 : instruction.count));
  }
  const ranked = Array.from(counts).filter((pair) => pair[1] > 0).sort((left, right) => right[1] - left[1]);
  return ranked.map(([name, count]) => `${name} ${withCommas(count)}`).join(" · ");
}

function copyView(copy) {
  const view = element("div", "copy",
    element("h3", "", copy.name),
    element("table", "", element("tbody", "", copy.instructions.map(instructionRow))));
  const mnemonics = mixOf(copy.instructions, "mnemonic");
  if (mnemonics) {
    view.append(element("p", "mix", mixOf(copy.instructions, "kind"), element("br"), mnemonics));
  }
  return view;
}

function toggle(row) {
  const opener = row.querySelector(".opener");
  if (!opener) {
    return;
  }
  if (row.detail) {
    row.detail.remove();
    row.detail = null;
  } else {
    row.detail = detailRow(row, element("div", "copies", copiesOf(row).map(copyView)));
    row.after(row.detail);
  }
  opener.setAttribute("aria-expanded", Boolean(row.detail));
}

/** Puts beside a line the mnemonics that it executed, as a button that opens it. */
function addOpener(row) {
  const longestList = 8;
  const copies = copiesOf(row);
  if (copies.length === 0) {
    return;
  }
  const executed = (copy) => copy.instructions.filter((instruction) => instruction.count > 0);
  const instructions = copies.map(executed).find((list) => list.length > 0) ?? copies[0].instructions;
  const mnemonics = instructions.slice(0, longestList).map((instruction) => instruction.mnemonic);
  const opener = element("button", "opener", mnemonics.join(" ") + (instructions.length > longestList ? " …" : ""));
  opener.setAttribute("aria-expanded", false);
  row.lastElementChild.prepend(opener);
  row.classList.add("opens");
}

function select(row) {
  currentRow?.classList.remove("current");
  currentRow = row;
  row?.classList.add("current");
}

/** The indices of the rows to stop at: each partly covered line, and the first line of each run of missed ones. */
function findMisses() {
  const misses = [];
  let inMissedRun = false;
  lineRows.forEach((row, index) => {
    const [missed, partial, hit] = ["missed", "partial", "hit"].map((state) => row.classList.contains(state));
    if (partial || (missed && !inMissedRun)) {
      misses.push(index);
    }
    inMissedRun = missed || (inMissedRun && !partial && !hit);
  });
  return misses;
}

const misses = findMisses();

function jumpToMiss(forwards) {
  const here = lineRows.indexOf(currentRow);
  const index = forwards
    ? misses.find((miss) => miss > here) ?? misses[0]
    : misses.findLast((miss) => miss < here) ?? misses.at(-1);
  if (index !== undefined) {
    select(lineRows[index]);
    currentRow.scrollIntoView({ block: "center" });
    currentRow.querySelector(".opener, a").focus({ preventScroll: true });
  }
}

function selectLinkedLine() {
  select(lineRows.find((row) => `#${row.id}` === location.hash) ?? null);
  currentRow?.scrollIntoView({ block: "start" });
}

/** Fixes the columns' widths and divides the lines into groups, so that the browser lays out only those in view. */
function showInGroups() {
  const linesInGroup = 50;
  const narrowestColumns = [4, 1, 4, 8, 8];
  const widths = narrowestColumns.map((narrowest, column) =>
    lineRows.reduce((widest, row) => Math.max(widest, row.cells[column].textContent.length), narrowest));
  sourceTable.style.setProperty("--columns", widths.map((width) => `calc(${width}ch + 16px)`).join(" "));
  const body = sourceTable.tBodies[0];
  body.remove();
  body.replaceChildren();
  for (let first = 0; first < lineRows.length; first += linesInGroup) {
    sourceTable.append(element("tbody", "", lineRows.slice(first, first + linesInGroup)));
  }
  sourceTable.classList.add("ready");
}

colourSyntax(lineRows.map((row) => row.querySelector("code")), document.querySelector("h1").textContent);
lineRows.forEach(addOpener);
showInGroups();
selectLinkedLine();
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
  }
});
