/** Markup that is safe to put in a page. `String(markup)` gives its text. */
class Html {
  readonly #text: string;

  constructor(text: string) {
    this.#text = text;
  }

  toString(): string {
    return this.#text;
  }
}

export type { Html };

type Place = (value: unknown) => string;

const FLAGS = /^(checked|disabled|hidden|inert|multiple|open|readonly|required|selected)$/;
const URL_ATTRIBUTES = /^(action|data|formaction|href|src|xlink:href)$/;
const places = new WeakMap<TemplateStringsArray, Place[]>();

/**
 * A template whose values stay text. Between tags a value may also be `html`, or an array, and `false`, `null` and
 * `undefined` give nothing. In a tag it goes in a quoted attribute, or names a boolean one: `${done && "checked"}`.
 */
export function html(strings: TemplateStringsArray, ...values: readonly unknown[]): Html {
  const found = places.get(strings) ?? values.map((_, at) => placeAfter(strings.slice(0, at + 1).join("?")));
  places.set(strings, found);
  return new Html(found.reduce((text, place, at) => text + place(values[at]) + strings[at + 1], strings[0] ?? ""));
}

/** How to spell a value that follows `before`. */
function placeAfter(before: string): Place {
  const closed =
    /<!--.*?-->|<!doctype[^>]*>|<(script|style)\b.*?<\/\1>|<(?!script\b|style\b)[a-z/](?:"[^"]*"|'[^']*'|[^"'>])*>/gis;
  const open = /<[a-z!/].*|<$/is.exec(before.replace(closed, " "))?.[0];
  // The parser drops a line break that comes first in these.
  if (!open && /<(textarea|pre)\b[^>]*>$/i.test(before)) return (value) => content(value).replace(/^\n/, "\n\n");
  if (!open) return content;
  const [, tag = "", quoted] = /^(<[a-z](?:"[^"]*"|'[^']*'|[^"'>])*)("[^"]*|'[^']*)?$/i.exec(open) ?? [];
  if (!quoted && /[^=\s]\s+$/.test(tag)) return flag;
  const name = quoted && /([^\s"'=]+)\s*=\s*$/.exec(tag)?.[1]?.toLowerCase();
  if (!name || /^(on|srcdoc$)/.test(name) || /^<script\b/i.test(tag)) {
    throw new TypeError(`html: a value must be between tags, or in a quoted attribute that is not code: ${open}`);
  }
  return URL_ATTRIBUTES.test(name) && /^.\?*$/.test(quoted ?? "") ? address : (value) => escaped(value ?? "");
}

function content(value: unknown): string {
  if (value instanceof Html) return String(value);
  if (Array.isArray(value)) return value.map(content).join("");
  return value == null || value === false ? "" : escaped(value);
}

function flag(value: unknown): string {
  if (value && !FLAGS.test(String(value))) throw new TypeError(`html: "${value}" is not a boolean attribute`);
  return value ? String(value) : "";
}

function address(value: unknown): string {
  const text = String(value ?? "");
  return /^javascript:/i.test(text.replace(/[^!-~]/g, "")) ? "about:blank" : escaped(text);
}

function escaped(value: unknown): string {
  return String(value).replace(/[&<>"'\r]/g, (character) => `&#${character.charCodeAt(0)};`);
}
