// Comes first in a page under test. It notes every error and alert, runs the page's scenario once it has loaded, and
// leaves what that returns, as hexadecimal JSON, for `chromium --dump-dom` to print.
"use strict";

const problems = [];
addEventListener("error", (event) => problems.push(event.message ?? `cannot load ${event.target.src}`), true);
window.alert = (text) => problems.push(`alert ${text}`);

const one = (selector) => document.querySelector(selector);
const texts = (selector) => Array.from(document.querySelectorAll(selector), (node) => node.textContent);
const press = (key) => document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));

function search(section, text) {
  one(`${section} input`).value = text;
  one(`${section} input`).dispatchEvent(new Event("input"));
}

function sortBy(section, heading) {
  Array.from(document.querySelectorAll(`${section} th button`)).find((node) => node.textContent === heading).click();
}

function observe(scenario) {
  addEventListener("load", () => {
    const seen = { problems };
    try {
      scenario(seen);
    } catch (error) {
      problems.push(String(error));
    }
    const bytes = new TextEncoder().encode(JSON.stringify(seen));
    document.body.textContent = `seen=${Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
  });
}
