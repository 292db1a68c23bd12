// What a line of a source page opens into: its functions, branches, decisions, tests and instructions.
"use strict";

const isStatic = document.body.classList.contains("static");
const marks = { hit: "✓", partial: "◐", missed: "✗", undecided: "?" };

/** The copies of a line's code: one for each function, binary and architecture that has it. Those that ran are first. */
function copiesOf(line) {
  const copies = (line.copies ?? []).map((copy) => {
    const instructions = copy.rows.map(([address, mnemonic, operands, kind, count, remark, outcomeMissed, target, href]) => ({
      address, mnemonic, operands, kind, count, remark, outcomeMissed, target, href,
    }));
    return { name: copy.name, instructions, executed: instructions.reduce((sum, each) => sum + each.count, 0) };
  });
  return copies.sort((left, right) => (right.executed > 0) - (left.executed > 0));
}

/** A row that starts with the sign of its state. */
function stateRow(state, count, ...cells) {
  return element("tr", state, element("td", "mark", marks[state] ?? ""), element("td", "count", count), cells);
}

function countedRow(count, undecided, ...cells) {
  return stateRow(count > 0 ? "hit" : undecided ? "undecided" : "missed", undecided ? "?" : withCommas(count), ...cells);
}

function tableOf(rows) {
  return element("table", "", element("tbody", "", rows));
}

function instructionRow({ address, mnemonic, operands, count, remark, outcomeMissed, target, href }) {
  const state = isStatic ? "" : count === 0 ? "missed" : outcomeMissed ? "partial" : "hit";
  const destination = target ? [" → ", href ? link(href, target) : target] : [];
  return stateRow(state, isStatic ? "" : withCommas(count),
    element("td", "address", address),
    element("td", "mnemonic", mnemonic),
    element("td", "operands", operands, destination),
    element("td", "remark", remark));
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

function copyView(copy, isOpen) {
  const cost = isStatic ? "" : copy.executed > 0 ? `${withCommas(copy.executed)} Ir` : "never ran";
  const summary = element("summary", "", element("h3", "", copy.name), " ", element("span", "hint", cost));
  const view = element("details", "copy", summary, tableOf(copy.instructions.map(instructionRow)));
  const mnemonics = mixOf(copy.instructions, "mnemonic");
  if (mnemonics) {
    view.append(element("p", "mix", mixOf(copy.instructions, "kind"), element("br"), mnemonics));
  }
  view.open = isOpen;
  return view;
}

function box(className, heading, rows) {
  return element("div", `copy ${className}`, element("h3", "", heading), tableOf(rows));
}

function functionsView(functions) {
  return box("entries", "Times entered, inlined copies included", functions.map(([name, count, undecided, reason]) =>
    countedRow(count, undecided, element("td", "words", name), element("td", "remark", reason))));
}

function branchView({ text, outcomes }) {
  return box("branch", text, outcomes.map(([label, count, undecided]) => countedRow(count, undecided, element("td", "words", label))));
}

function decisionView({ text, seen, conditions }) {
  const view = box("decision", `MC/DC: ${text}`, conditions.map(([condition, state, remark]) =>
    stateRow(state, "", element("td", "words", condition), element("td", "remark", remark))));
  const vectors = seen.flatMap(([values, count]) => [element("br"), `${values} (${withCommas(count)})`]);
  view.append(element("p", "mix", seen.length > 0 ? "Test vectors seen:" : "No test vector was seen.", vectors));
  return view;
}

function testsView(tests, names) {
  const ranked = tests.toSorted((left, right) => right[1] - left[1]);
  return box("tests", `${withCommas(tests.length)} test${tests.length === 1 ? "" : "s"} ran this line`,
    ranked.map(([test, count]) => countedRow(count, false, element("td", "words", names[test]))));
}

/** A line that was inlined in many places shows one copy, and the others as headings that open. */
function lineView(line, testNames) {
  const mostOpenCopies = 3;
  const copies = copiesOf(line);
  const verdicts = [
    ...(line.functions ? [functionsView(line.functions)] : []),
    ...(line.branches ?? []).map(branchView),
    ...(line.decisions ?? []).map(decisionView),
    ...(line.tests ? [testsView(line.tests, testNames)] : []),
  ];
  const code = copies.map((copy, index) => copyView(copy, index === 0 || copies.length <= mostOpenCopies));
  return element("div", "opened",
    verdicts.length > 0 ? element("div", "copies", verdicts) : [],
    element("div", "copies", code.length > 0 ? code : element("p", "hint", "This line has no instructions of its own.")));
}
