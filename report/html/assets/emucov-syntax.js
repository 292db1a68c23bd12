// Syntax colour for the C family, Rust and assembly.
"use strict";

const keywords = new Set(
  `alignas alignof as asm async await break case catch class co_await co_return co_yield concept const const_cast
   consteval constexpr constinit continue crate decltype default delete do dyn dynamic_cast else enum explicit extern
   final fn for friend goto if impl in inline let loop match mod mut mutable namespace new noexcept operator override
   private protected pub public register reinterpret_cast requires restrict return sizeof static static_assert
   static_cast struct switch template this throw trait try typedef typename union unsafe use using virtual volatile
   where while`.split(/\s+/),
);
const typeName = /^(auto|bool|char|double|float|int|long|short|signed|unsigned|void|[iuf](8|16|32|64|size)|\w+_t)$/;
const constantName = /^(true|false|nullptr|[A-Z][A-Z0-9_]+)$/;

function tokenPattern(fileName) {
  const isAssembly = /\.(s|asm)$/i.test(fileName);
  const isRust = fileName.endsWith(".rs");
  const comments = [/\/\/.*/, /\/\*[^]*?(?:\*\/|$(?![^]))/, ...(isAssembly ? [/@\s.*/, /^[ \t]*#\s.*/] : [])];
  const strings = [
    /R"(?<fence>[^(\s]{0,16})\([^]*?\)\k<fence>"/,
    /"(?:[^"\\\n]|\\[^])*"/,
    isRust ? /'(?:[^'\\\n]|\\.[^'\n]{0,8})'/ : /'(?:[^'\\\n]|\\.){1,10}'/,
    /(?<=#include )<[^>\n]*>/,
  ];
  const directives = [/^[ \t]*#[ \t]*[a-z]+/, ...(isAssembly ? [/^[ \t]*\.[a-z_]\w*/] : [])];
  const group = (name, patterns) => `(?<${name}>${patterns.map((pattern) => pattern.source).join("|")})`;
  const groups = [
    group("comment", comments),
    group("string", strings),
    group("keyword", directives),
    group("number", [/\d(?:[\w.]|'\w)*/]),
    group("word", [/[A-Za-z_]\w*/]),
  ];
  return new RegExp(groups.join("|"), "gm");
}

function tokenClass(match) {
  const word = match.groups.word;
  if (word === undefined) {
    return ["comment", "string", "keyword", "number"].find((name) => match.groups[name] !== undefined);
  }
  if (keywords.has(word)) {
    return "keyword";
  }
  if (typeName.test(word)) {
    return "type";
  }
  if (constantName.test(word)) {
    return "number";
  }
  return match.input[match.index + word.length] === "(" ? "call" : "";
}

/** Colours the elements that hold a file's lines. Comments and strings may span several. */
function colourSyntax(lines, fileName) {
  const text = lines.map((line) => line.textContent).join("\n");
  const pieces = lines.map(() => []);
  let line = 0;
  let position = 0;
  const takeUpTo = (end, className) => {
    text.slice(position, end).split("\n").forEach((piece, index) => {
      line += index > 0 ? 1 : 0;
      if (piece !== "") {
        pieces[line].push(className ? element("span", className, piece) : piece);
      }
    });
    position = end;
  };
  for (const match of text.matchAll(tokenPattern(fileName))) {
    const className = tokenClass(match);
    if (className) {
      takeUpTo(match.index, "");
      takeUpTo(match.index + match[0].length, className);
    }
  }
  takeUpTo(text.length, "");
  const mostTokensOnLine = 2000;
  lines.forEach((node, index) => {
    if (pieces[index].length <= mostTokensOnLine) {
      node.replaceChildren(...pieces[index]);
    }
  });
}
