// Colours Python source. Done here, since highlighting a large board's sources would be most of its build time.
"use strict";
const KEYWORDS =
  "and as assert async await break class continue def del elif else except finally for from global if import in is " +
  "lambda nonlocal not or pass raise return try while with yield None True False";
const TOKENS = new RegExp(
  [
    /(?<comment>#.*)/.source,
    /(?<string>"""[^]*?"""|'''[^]*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')/.source,
    `\\b(?<keyword>${KEYWORDS.replaceAll(" ", "|")})\\b`,
    /\b(?<number>\d[\d_]*\.?\d*(?:e-?\d+)?)/.source,
  ].join("|"),
  "g",
);

for (const code of document.querySelectorAll(".file code")) {
  const text = code.textContent;
  let end = 0;
  code.replaceChildren();
  for (const match of text.matchAll(TOKENS)) {
    const className = Object.keys(match.groups).find((kind) => match.groups[kind]);
    const token = Object.assign(document.createElement("span"), { className, textContent: match[0] });
    code.append(text.slice(end, match.index), token);
    end = match.index + match[0].length;
  }
  code.append(text.slice(end));
}
