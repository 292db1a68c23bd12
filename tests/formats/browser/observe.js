// Comes first in a page under test. It notes every error and alert, runs the page's scenario once it has loaded, and
// leaves what that returns, as hexadecimal JSON, for `chromium --dump-dom` to print.
"use strict";

const problems = [];
const noteError = (event) => problems.push(event.message ?? `cannot load ${event.target.src}`);
addEventListener("error", noteError, true);
window.alert = (text) => problems.push(`alert ${text}`);

/** The window that the functions below look at: this one, or the frame that `visit` made last. */
let view = window;
let frame = null;

const one = (selector) => view.document.querySelector(selector);
const all = (selector) => Array.from(view.document.querySelectorAll(selector));
const texts = (selector) => all(selector).map((node) => node.textContent);
const press = (key) => view.document.activeElement.dispatchEvent(new view.KeyboardEvent("keydown", { key, bubbles: true }));
const rectangle = (selector) => one(selector).getBoundingClientRect();

/** Does something that loads a page into the frame, and waits for that. */
async function navigate(action) {
  await new Promise((resolve) => {
    frame.addEventListener("load", () => setTimeout(resolve), { once: true });
    action();
  });
  view = frame.contentWindow;
  view.addEventListener("error", noteError, true);
}

/** Opens a page in a frame of a given width, so that one start of the browser can try several pages and screens. */
function visit(address, width) {
  frame?.remove();
  frame = Object.assign(document.createElement("iframe"), { src: address, width, height: 800 });
  frame.style.cssText = "position: fixed; inset: 0; border: 0";
  return navigate(() => document.body.append(frame));
}

/** The elements that reach past the right edge of the window, or that hide part of their content. */
function cutOff(selector) {
  const isCut = (node) => node.getBoundingClientRect().right > view.innerWidth || node.scrollWidth > node.clientWidth + 1;
  return all(selector).filter(isCut).map((node) => `${node.tagName} ${node.textContent.slice(0, 40)}`);
}

function search(text) {
  one("input").value = text;
  one("input").dispatchEvent(new view.Event("input"));
}

function sortBy(section, heading) {
  all(`${section} th button`).find((node) => node.textContent === heading).click();
}

function observe(scenario) {
  addEventListener("load", async () => {
    const seen = { problems };
    try {
      await scenario(seen);
    } catch (error) {
      problems.push(String(error));
    }
    const bytes = new TextEncoder().encode(JSON.stringify(seen));
    document.body.textContent = `seen=${Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
  });
}
