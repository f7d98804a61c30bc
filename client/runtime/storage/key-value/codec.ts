// JSON for the values that arguments can have. A string that begins with NUL stands for one that JSON lacks.

import { hex } from "../../values/text.js";

const MARK = "\0";

export function encode(value: unknown): string {
  // A `Buffer` has a `toJSON`, so the value is taken from its holder.
  return JSON.stringify(value, function (this: Record<string, unknown>, key) {
    const own = this[key];
    if (typeof own === "bigint") return `${MARK}i${own}`;
    if (own instanceof Uint8Array) return `${MARK}b${hex(own)}`;
    if (Object.is(own, -0)) return `${MARK}f-0`;
    if (typeof own === "number" && !Number.isFinite(own)) return `${MARK}f${own}`;
    return typeof own === "string" && own[0] === MARK ? `${MARK}s${own}` : own;
  });
}

export function decode<T>(text: string): T {
  return JSON.parse(text, (_, value) => {
    if (typeof value !== "string" || value[0] !== MARK) return value;
    const [kind, rest] = [value[1], value.slice(2)];
    if (kind === "b") return Uint8Array.from(rest.match(/../g) ?? [], (pair) => Number.parseInt(pair, 16));
    return kind === "i" ? BigInt(rest) : kind === "f" ? Number(rest) : rest;
  });
}
