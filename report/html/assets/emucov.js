// What every page has: the theme, and tables that sort and search.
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

function link(href, text) {
  return Object.assign(element("a", "", text), { href });
}

/** Changes the current entry of the browser's history. A sandboxed page may be refused that. */
function remember(state, address) {
  try {
    history.replaceState(state, "", address);
  } catch {
    // The page works without it.
  }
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

function parseMarkup(markup) {
  const template = document.createElement("template");
  template.innerHTML = markup;
  return template.content.firstElementChild;
}

function unescaped(markup) {
  const characters = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };
  return markup.replace(/&(amp|lt|gt|quot|apos);/g, (_, name) => characters[name]);
}

/** A row of a list. It stays the markup that emucov wrote until it is shown. */
class Row {
  constructor(markup) {
    this.markup = markup;
  }

  get node() {
    return (this.parsed ??= parseMarkup(this.markup));
  }

  /** The value that a cell is sorted by: the one that it states, or else its first text. */
  key(column) {
    const cell = this.markup.split("<td")[column + 1];
    return unescaped((/^ data-value="([^"]*)"/.exec(cell) ?? />([^<]+)</.exec(cell))?.[1] ?? "");
  }

  matches(words) {
    this.text ??= unescaped(this.markup.match(/<td class="text.*?<\/td>/gs).join(" ").replace(/<[^>]*>/g, "")).toLowerCase();
    return words.every((word) => this.text.includes(word));
  }
}

/**
 * A table that sorts and searches. It comes inside a noscript element, with a row on each line. The browser keeps that
 * as plain text, so a list of any length loads quickly, and only the rows that are shown become elements.
 */
class List {
  static bySection = new Map();

  /** `search` is the box that filters it, if there is one. */
  constructor(noscript, search) {
    const lines = noscript.textContent.split("\n");
    const isRow = (line) => line.startsWith("<tr");
    const section = noscript.closest("section");
    this.rows = lines.filter(isRow).map((line) => new Row(line));
    this.table = parseMarkup(lines.filter((line) => !isRow(line)).join(""));
    this.limit = Number(this.table.dataset.rows);
    this.search = search;
    this.footer = element("p", "more");
    noscript.replaceWith(this.table, this.footer);
    this.search?.addEventListener("input", () => this.show());
    for (const heading of this.table.tHead.rows[0].cells) {
      heading.replaceChildren(element("button", "", heading.textContent));
      heading.addEventListener("click", () => this.sortBy(heading));
    }
    this.show();
    List.bySection.set(section, this);
  }

  sortBy(heading) {
    const isText = heading.classList.contains("text");
    const isCoverage = heading.classList.contains("share");
    const previous = heading.getAttribute("aria-sort");
    const ascending = previous ? previous === "descending" : isText || isCoverage;
    for (const other of heading.parentNode.cells) {
      other.removeAttribute("aria-sort");
    }
    heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");

    const keyOf = (row) => {
      const text = row.key(heading.cellIndex);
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

  show() {
    const words = (this.search?.value ?? "").toLowerCase().split(/\s+/).filter(Boolean);
    const rows = words.length === 0 ? this.rows : this.rows.filter((row) => row.matches(words));
    const shown = rows.slice(0, this.limit).map((row) => row.node);
    // On a narrow screen the cells wrap, and each shows its column's heading.
    const headings = Array.from(this.table.tHead.rows[0].cells, (heading) => heading.textContent);
    shown.forEach((node) => headings.forEach((heading, column) => (node.cells[column].dataset.label = heading)));
    const body = element("tbody", "", shown.flatMap((node) => (node.detail ? [node, node.detail] : [node])));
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

  /** Puts the row whose markup starts so into the page, right after those that are shown if it was not among them. */
  reveal(start) {
    const index = this.rows.findIndex((row) => row.markup.startsWith(start));
    const row = this.rows[index];
    if (index >= this.limit) {
      this.rows.splice(this.limit++, 0, ...this.rows.splice(index, 1));
    }
    this.search.value = "";
    this.search.dispatchEvent(new Event("input"));
    return row.node;
  }
}

document.documentElement.classList.add("has-script");
if (storedTheme()) {
  document.documentElement.dataset.theme = storedTheme();
}

document.addEventListener("DOMContentLoaded", () => {
  document.getElementById("theme").addEventListener("click", switchTheme);
  // A page has one search box. Its text is kept in the history, so that Back returns to the filtered lists.
  const search = document.querySelector("input[type=search]");
  if (search) {
    search.value = history.state?.search ?? "";
    search.addEventListener("input", () => remember({ search: search.value }));
  }
  for (const noscript of document.querySelectorAll(".panel > noscript")) {
    new List(noscript, noscript.closest("section[id]") && search);
  }
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && isShortcut(event)) {
    event.preventDefault();
    search.select();
    search.focus();
  }
});
