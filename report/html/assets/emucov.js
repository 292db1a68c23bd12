// What every page has: the theme, and tables that sort and search. Text only ever enters a page as a text node.
"use strict";

/** Makes an element. Strings among the children become text. */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) {
    node.className = className;
  }
  for (const child of children.flat()) {
    node.append(child);
  }
  return node;
}

const numberFormat = new Intl.NumberFormat("en-US");

function withCommas(number) {
  return numberFormat.format(number);
}

function percentOf(part, whole) {
  return `${(Math.floor((1000 * part) / whole) / 10).toFixed(1)}%`;
}

function pageData() {
  return JSON.parse(document.getElementById("data").textContent);
}

/** Whether a key press is meant for the page, and not for a field or the browser. */
function isShortcut(event) {
  return !event.ctrlKey && !event.metaKey && !event.altKey && !(event.target instanceof HTMLInputElement);
}

/** A row that spans its table, to show more about the row above it. */
function detailRow(above, ...children) {
  const cell = element("td", "", children);
  cell.colSpan = above.cells.length;
  return element("tr", "detail", cell);
}

/** Reads, or stores, the chosen theme. Sandboxed pages, as CI servers serve them, have no storage. */
function storedTheme(theme) {
  try {
    return theme ? localStorage.setItem("emucov-theme", theme) : localStorage.getItem("emucov-theme");
  } catch {
    return null;
  }
}

function switchTheme() {
  const root = document.documentElement;
  const current = root.dataset.theme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  root.dataset.theme = current === "dark" ? "light" : "dark";
  storedTheme(root.dataset.theme);
}

/** A table that sorts and searches. Only its first rows are in the page, so that it stays quick at any length. */
class List {
  static byTable = new Map();

  constructor(table) {
    this.table = table;
    this.rows = Array.from(table.tBodies[0].rows);
    this.limit = Number(table.dataset.rows);
    this.search = table.closest("section").querySelector("input[type=search]");
    this.footer = element("p", "more");
    table.after(this.footer);
    this.search?.addEventListener("input", () => this.show());
    for (const heading of table.tHead.rows[0].cells) {
      heading.replaceChildren(element("button", "", heading.textContent));
      heading.addEventListener("click", () => this.sortBy(heading));
    }
    this.show();
    table.classList.add("ready");
    List.byTable.set(table, this);
  }

  sortBy(heading) {
    const isText = heading.classList.contains("text");
    const isCoverage = this.rows[0]?.cells[heading.cellIndex].querySelector("small");
    const previous = heading.getAttribute("aria-sort");
    const ascending = previous ? previous === "descending" : Boolean(isText || isCoverage);
    for (const other of heading.parentNode.cells) {
      other.removeAttribute("aria-sort");
    }
    heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");

    const keyOf = (row) => {
      const cell = row.cells[heading.cellIndex];
      const text = cell.dataset.value ?? cell.firstChild.textContent;
      return isText ? text : parseFloat(text.replaceAll(",", ""));
    };
    const sign = ascending ? 1 : -1;
    const collator = new Intl.Collator("en", { numeric: true });
    // A ratio of nothing has no number, and goes last either way.
    const compare = isText
      ? (left, right) => sign * collator.compare(left, right)
      : (left, right) => isNaN(left) - isNaN(right) || sign * (left - right) || 0;
    const keyed = this.rows.map((row) => [keyOf(row), row]);
    this.rows = keyed.sort((left, right) => compare(left[0], right[0])).map((pair) => pair[1]);
    this.show();
  }

  matching() {
    const words = (this.search?.value ?? "").toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length === 0) {
      return this.rows;
    }
    return this.rows.filter((row) => {
      row.searchText ??= Array.from(row.querySelectorAll(".text"), (cell) => cell.textContent.toLowerCase()).join(" ");
      return words.every((word) => row.searchText.includes(word));
    });
  }

  show() {
    const rows = this.matching();
    const shown = rows.slice(0, this.limit);
    const body = element("tbody", "", shown.flatMap((row) => (row.detail ? [row, row.detail] : [row])));
    this.table.tBodies[0].replaceWith(body);
    this.footer.replaceChildren(rows.length === 0 ? "Nothing to show." : "");
    this.footer.hidden = rows.length !== 0 && shown.length === rows.length;
    if (shown.length < rows.length) {
      const more = element("button", "", "Show more");
      more.addEventListener("click", () => {
        this.limit *= 5;
        this.show();
      });
      this.footer.append(`${withCommas(shown.length)} of ${withCommas(rows.length)} `, more);
    }
  }

  /** Puts a row into the page, wherever it is in the list. */
  reveal(row) {
    this.search.value = "";
    this.limit = Math.max(this.limit, this.rows.indexOf(row) + 1);
    this.show();
  }
}

document.documentElement.classList.add("has-script");
if (storedTheme()) {
  document.documentElement.dataset.theme = storedTheme();
}

document.addEventListener("DOMContentLoaded", () => {
  document.getElementById("theme").addEventListener("click", switchTheme);
  for (const table of document.querySelectorAll("table.list")) {
    new List(table);
  }
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && isShortcut(event)) {
    event.preventDefault();
    search.focus();
  }
});
