// Shows and writes JSON as text. Parsing it would round large integers, reorder keys and drop repeated ones.

import { h, textBlock } from "./dom.js";

const token = /"[^"\\]*(?:\\.[^"\\]*)*(?:"|\\?$)|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g;

/** How many characters of a view are shown, and up to how many are coloured. */
const longest = 100_000;

/** Yields each token and the space between them, with the kind of token. */
function* layOut(text) {
  const tokens = text.match(token) ?? [];
  let depth = 0;
  const newline = () => "\n" + "  ".repeat(depth);
  for (const [i, piece] of tokens.entries()) {
    if (piece === "{" || piece === "[") depth++;
    if (piece === "}" || piece === "]") depth--;
    if (piece === "{" || piece === "[" || piece === ",") yield [piece + newline()];
    else if (piece === "}" || piece === "]") yield [newline() + piece];
    else if (piece === ":") yield [": "];
    else if (piece[0] === '"') yield [piece, tokens[i + 1] === ":" ? "key" : "string"];
    else if (piece[0] === "{" || piece[0] === "[") yield [piece.replace(/\s/g, "")];
    else yield [piece, "literal"];
  }
}

export const indent = (text) => Array.from(layOut(text), ([piece]) => piece).join("");

/** Returns a block that shows JSON. Unless whole is set, a long one is cut and says so. */
export function jsonBlock(label, text, { whole = false } = {}) {
  if (whole && text.length > longest) return textBlock(label, indent(text));
  return textBlock(label,
    Array.from(layOut(text.slice(0, longest)), ([piece, kind]) => (kind ? h(`span.json-${kind}`, piece) : piece)),
    text.length > longest && h("span.quiet", `\n… and ${(text.length - longest).toLocaleString()} more characters`));
}

/** Returns why a text is not JSON, or "" if it is. */
export function flawIn(text) {
  try {
    JSON.parse(text);
    return "";
  } catch (error) {
    return error.message;
  }
}

/** Returns an object's text, given its members' names and texts. */
export const objectOf = (members) => `{${members.map(([name, text]) => `${JSON.stringify(name)}:${text}`).join(",")}}`;
