import { expected, natural, type Type } from "./type.js";

export const text: Type<string> = {
  parse(input) {
    if (typeof input !== "string") expected("a string");
    if (input.includes("\0")) expected("text with no NUL character");
    if (/\p{Surrogate}/u.test(input)) expected("text with no lone surrogate");
    return input;
  },
  compare: byCodePoint,
  estimate(value, depth = 0) {
    let sum = 0;
    // Four characters of seven bits, so that a sort can tell any two estimates apart.
    for (let at = 0, unit = 0; at < 4 * depth + 4; at++) {
      // Every character beyond ASCII counts as one, so what follows it can tell nothing.
      if (unit < 127) unit = at < value.length ? Math.min(127, value.charCodeAt(at)) : 0;
      else if (at <= 4 * depth) return 0;
      if (at >= 4 * depth) sum = sum * 128 + unit;
    }
    return sum;
  },
  depths: 12,
};

export function varchar(limit: number): Type<string> {
  return {
    ...text,
    parse(input) {
      const value = text.parse(input);
      return value.length <= limit || [...value].length <= limit ? value : expected(`at most ${limit} characters`);
    },
  };
}

export function enumeration(labels: readonly string[]): Type<string> {
  return {
    parse: (input) => labels.find((label) => label === input) ?? expected(`one of ${JSON.stringify(labels)}`),
    // Labels that were added after this client was generated have no position, but still need an order.
    compare: (a, b) => labels.indexOf(a) - labels.indexOf(b) || byCodePoint(a, b),
  };
}

export const uuid: Type<string> = {
  parse(input) {
    if (typeof input === "string" && /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/.test(input)) return input;
    const digits = typeof input === "string" ? input.replace(/^\{(.*)\}$/, "$1").toLowerCase() : "";
    if (!/^([\da-f]{4}-?){7}[\da-f]{4}$/.test(digits)) expected("a uuid");
    return digits.replaceAll("-", "").replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  },
  compare: byCodePoint,
  estimate: (value) => Number.parseInt(value, 16),
};

export const bytea: Type<Uint8Array> = {
  parse: (input) => (input instanceof Uint8Array ? new Uint8Array(input) : expected("a Uint8Array")),
  compare: (a, b) => natural(hex(a), hex(b)),
  read(cell) {
    const digits = cell as string;
    const bytes = new Uint8Array(digits.length / 2 - 1);
    return bytes.map((_, at) => Number.parseInt(digits.slice(2 * at + 2, 2 * at + 4), 16));
  },
  write: (value) => `"\\\\x${hex(value)}"`,
  identity: hex,
};

export function hex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

const encoder = new TextEncoder();

export function byteLength(value: string): number {
  return encoder.encode(value).length;
}

/** The "C" collation. JavaScript's `<` compares UTF-16 units, which puts an emoji before U+FF5E. */
function byCodePoint(a: string, b: string): number {
  const shared = Math.min(a.length, b.length);
  for (let at = 0; at < shared; at++) {
    if (a.charCodeAt(at) !== b.charCodeAt(at)) return (a.codePointAt(at) as number) - (b.codePointAt(at) as number);
  }
  return a.length - b.length;
}
