// The profile page: functions that open into their callers, callees and mix.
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

/** A button that opens a function's row, with its name unless `text` is given. */
function routineLink(index, text) {
  const { name, classes } = profile.routines[index];
  const hasRow = classes.length > 0;
  if (!hasRow) {
    return text ? "" : name;
  }
  const button = element("button", "link", text ?? name);
  button.addEventListener("click", () => showRoutine(index));
  return button;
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
