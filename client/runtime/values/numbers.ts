import { expected, natural, type Type } from "./type.js";

export const smallint = /* @__PURE__ */ whole(16n, Number);
export const integer = /* @__PURE__ */ whole(32n, Number);
export const bigint = /* @__PURE__ */ whole<bigint>(64n, BigInt, {
  read: (cell) => BigInt(cell as string),
  write: (value) => `"${value}"`,
});

export const double = /* @__PURE__ */ float((value) => value);
export const real = /* @__PURE__ */ float(shortestReal);

/** The nearest float, with NaN where Postgres sorts it. */
export function magnitude(value: number | string): number {
  const nearest = Number(value);
  return Number.isNaN(nearest) ? Number.POSITIVE_INFINITY : nearest;
}

function whole<T extends number | bigint>(
  bits: bigint,
  convert: (value: bigint) => T,
  wire?: Partial<Type<T>>,
): Type<T> {
  const limit = 1n << (bits - 1n);
  const parse = (input: unknown) => {
    const value = exactInteger(input);
    return value >= -limit && value < limit ? convert(value) : expected(`an integer from ${-limit} to ${limit - 1n}`);
  };
  return {
    ...wire,
    parse,
    compare: natural,
    estimate: Number,
    add: (value, amount, sign) => parse(BigInt(value) + BigInt(sign) * exactInteger(amount)),
  };
}

function exactInteger(input: unknown): bigint {
  if (typeof input === "bigint") return input;
  return Number.isSafeInteger(input) ? BigInt(input as number) : expected("a safe integer or a bigint");
}

function float(round: (value: number) => number): Type<number> {
  const parse = (input: unknown) => {
    if (typeof input !== "number" && typeof input !== "bigint") expected("a number");
    const given = Number(input);
    const value = round(given);
    const fits = Number.isFinite(value) === Number.isFinite(given) && (value === 0) === (given === 0);
    return fits ? value : expected("a number within the type's range");
  };
  const stored = (value: number) => (round === shortestReal ? Math.fround(value) : value);
  return {
    parse,
    // Postgres has one NaN, above every number.
    compare: (a, b) => natural(a, b) || Number(Number.isNaN(a)) - Number(Number.isNaN(b)),
    estimate: magnitude,
    read: Number,
    write: (value) => (Object.is(value, -0) ? '"-0"' : `"${value}"`),
    add: (value, amount, sign) => parse(stored(value) + sign * stored(Number(amount))),
  };
}

/** The number with the fewest digits that is stored as the same `real`, which is how one arrives. */
function shortestReal(value: number): number {
  const stored = Math.fround(value);
  for (let digits = 1; digits <= 9 && stored; digits++) {
    const candidate = Number(stored.toPrecision(digits));
    if (Math.fround(candidate) === stored) return candidate;
  }
  return stored;
}
