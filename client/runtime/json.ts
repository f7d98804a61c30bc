import { numeric } from "./numeric.js";
import { byteLength, text } from "./text.js";
import { expected, natural, type Type } from "./type.js";

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]|[^\s,:[\]{}"]+/g;

/** JSON stays text, so that no number passes through a float. It is sent as `jsonb` would print it. */
export const json: Type<string> = {
  parse(input) {
    const source = typeof input === "string" ? input : expected("JSON text, such as JSON.stringify gives");
    JSON.parse(source);
    const tokens = (source.match(TOKEN) as string[]).reverse();
    // The protocol has one spelling for JSON's null and SQL's, and reads it as SQL's.
    return tokens.length === 1 && tokens[0] === "null" ? expected("JSON other than a bare null") : respell(tokens);
  },
  compare: natural,
  write: (value) => value,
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
