import { numeric } from "./numeric.js";
import { byteLength, text } from "./text.js";
import { expected, natural, type Type } from "./type.js";

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]|[^\s,:[\]{}"]+/g;

/** JSON stays text, so that no number passes through a float. A `json` column keeps that text as it is. */
export const json: Type<string> = {
  parse(input) {
    const source = typeof input === "string" ? input : expected("JSON text, such as JSON.stringify gives");
    // The protocol has one spelling for JSON's null and SQL's, and reads it as SQL's.
    if (JSON.parse(source) === null) expected("JSON other than a bare null");
    // The space around a value is not part of it in a request.
    return text.parse(source.trim());
  },
  compare: natural,
  write: (value) => value,
  isJson: true,
};

export const jsonb: Type<string> = {
  parse: (input) => respell((json.parse(input).match(TOKEN) as string[]).reverse()),
  compare: natural,
  write: (value) => value,
  isJson: true,
};

/** Takes one value off `tokens`, which are valid JSON without its separators, last first. */
function respell(tokens: string[]): string {
  const token = tokens.pop() as string;
  if (token[0] === '"') return JSON.stringify(text.parse(JSON.parse(token)));
  if (token !== "[" && token !== "{") return /^[tfn]/.test(token) ? token : numeric.parse(token);
  const items: string[] = [];
  while (tokens.at(-1) !== "]" && tokens.at(-1) !== "}") items.push(respell(tokens));
  tokens.pop();
  if (token === "[") return `[${items.join(", ")}]`;
  const members = new Map<string, string>();
  for (let at = 0; at < items.length; at += 2)
    members.set(JSON.parse(items[at] as string), `${items[at]}: ${items[at + 1]}`);
  const keys = [...members.keys()].sort((a, b) => byteLength(a) - byteLength(b) || text.compare(a, b));
  return `{${keys.map((key) => members.get(key)).join(", ")}}`;
}
