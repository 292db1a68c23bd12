// The flame graph. A profile holds the calls between pairs of functions and not whole stacks, so a function with several
// callers divides its callees among them in proportion. The graph is unfolded only as far as the zoom can show it.
"use strict";

const flameGraph = document.getElementById("flame");
const wholeRun = { name: "all", depth: 0, width: profile.total, room: profile.total, scale: 1, callees: profile.roots };
let flameFocus = wholeRun;

function isOnPath(box, index) {
  return box !== undefined && (box.index === index || isOnPath(box.parent, index));
}

/** The boxes below one. Recursion is folded into the outermost call. `width` is in instructions. */
function childrenOf(parent) {
  const callees = parent.callees.filter(([index, , ir]) => ir > 0 && !isOnPath(parent, index));
  const total = callees.reduce((sum, [, , ir]) => sum + ir, 0);
  const scale = Math.min(parent.scale, parent.room / total);
  return callees.map(([index, , ir]) => {
    const routine = profile.routines[index];
    const width = ir * scale;
    const share = width / Math.max(routine.inclusive, 1);
    const name = routine.binary ? `${routine.binary}: ${routine.name}` : routine.name;
    const room = width - share * routine.self;
    return { index, routine, name, parent, depth: parent.depth + 1, width, room, scale: share, callees: routine.callees };
  });
}

/** A function has the same shade wherever it appears. */
function shadeOf(name) {
  return Array.from(name).reduce((hash, character) => (hash * 31 + character.codePointAt(0)) % 9973, 0) % 4;
}

function costOf(box) {
  return `${withCommas(Math.round(box.width))} Ir, ${percentOf(box.width, profile.total)}`;
}

/** Names the box that is zoomed into, with links to its source and to its row in the table. */
function describeFocus() {
  const { index, routine, name } = flameFocus;
  const links = routine ? [routine.href ? link(`source/${routine.href}`, "Source") : "", routineLink(index, "Callers and callees")] : [];
  document.getElementById("focus").replaceChildren(element("b", "", name), element("span", "", costOf(flameFocus)), ...links);
}

/** Draws `focus` across the whole width, with its callers above it and its callees below. Returns its button. */
function drawFlame(focus) {
  const rowHeight = 22;
  const narrowest = 0.001;
  const deepest = focus.depth + 100;
  const nodes = [];
  let depth = 0;
  const draw = (box, left, width) => {
    const node = element("button", box.routine?.own ? `shade${shadeOf(box.name)}` : "library", box.name);
    node.title = `${box.name}\n${costOf(box)}`;
    Object.assign(node.style, { left: `${100 * left}%`, width: `${100 * width}%`, top: `${box.depth * rowHeight}px` });
    node.addEventListener("click", () => drawFlame(box).focus({ preventScroll: true }));
    nodes.push(node);
    depth = Math.max(depth, box.depth);
  };
  const drawTree = (box, left) => {
    draw(box, left, box.width / focus.width);
    for (const child of box.depth < deepest ? childrenOf(box) : []) {
      if (child.width / focus.width >= narrowest) {
        drawTree(child, left);
        left += child.width / focus.width;
      }
    }
  };
  for (let box = focus.parent; box; box = box.parent) {
    draw(box, 0, 1);
  }
  nodes.reverse();
  drawTree(focus, 0);
  flameGraph.replaceChildren(element("div", "", nodes));
  flameGraph.style.height = `${(depth + 1) * rowHeight}px`;
  flameFocus = focus;
  describeFocus();
  return nodes[focus.depth];
}

if (flameGraph && profile.total > 0) {
  drawFlame(wholeRun);
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && isShortcut(event) && flameFocus !== wholeRun) {
      drawFlame(wholeRun);
    }
  });
}
