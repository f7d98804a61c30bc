import { double, magnitude } from "./numbers.js";
import { expected, natural, type Type } from "./type.js";

/** `units` divided by ten to the power of `scale`. */
interface Decimal {
  readonly units: bigint;
  readonly scale: number;
}

const MAX_WHOLE_DIGITS = 131_072;
const MAX_SCALE = 16_383;
const QUOTIENT_DIGITS = 16;
const MAX_QUOTIENT_SCALE = 1000;
const SPECIAL = /^(NaN|-?Infinity)$/;

export const numeric = /* @__PURE__ */ exact((input) => (SPECIAL.test(input) ? input : print(scan(input))));

/** `numeric(precision, scale)`. */
export function decimal(precision: number, scale: number): Type<string> {
  const limit = 10n ** BigInt(precision);
  return exact((input) => {
    if (input === "NaN") return input;
    const units = rescale(scan(input), scale);
    if (units >= limit || units <= -limit) expected(`a number that fits numeric(${precision}, ${scale})`);
    return print({ units, scale });
  });
}

/** A finite sum over a positive count, with as many digits as Postgres's division gives. */
export function average(sum: string, count: bigint): string {
  const dividend = scan(sum);
  const [[weight, first], [countWeight, countFirst]] = [leading(dividend), leading({ units: count, scale: 0 })];
  const quotientWeight = weight - countWeight - Number(first <= countFirst);
  const scale = Math.min(MAX_QUOTIENT_SCALE, Math.max(QUOTIENT_DIGITS - 4 * quotientWeight, dividend.scale, 0));
  const units = rescale({ units: rescale(dividend, scale + 1) / count, scale: scale + 1 }, scale);
  return print({ units, scale });
}

/** The position and the value of the first digit in base 10,000, which is how Postgres keeps a number. */
function leading({ units, scale }: Decimal): [weight: number, digit: number] {
  if (!units) return [0, 0];
  const digits = String(units).replace("-", "");
  const exponent = digits.length - scale - 1;
  const weight = Math.floor(exponent / 4);
  return [weight, Number(digits.padEnd(4, "0").slice(0, exponent - 4 * weight + 1))];
}

function exact(spell: (input: string) => string): Type<string> {
  return {
    parse: (input) =>
      ["string", "number", "bigint"].includes(typeof input) ? spell(String(input)) : expected("a decimal number"),
    compare,
    estimate: magnitude,
    identity: (value) => (value.includes(".") ? value.replace(/\.?0*$/, "") : value),
    add(value, amount, sign) {
      const terms = [value, String(amount)] as const;
      if (terms.some((term) => SPECIAL.test(term))) {
        const [a, b] = terms.map((term) => (SPECIAL.test(term) ? Number(term) : 0)) as [number, number];
        return spell(String(a + sign * b));
      }
      const [a, b, scale] = align(...terms);
      return spell(print({ units: a + BigInt(sign) * b, scale }));
    },
  };
}

function compare(a: string, b: string): number {
  if (a === b) return 0;
  // Rounding never reverses an order, so the digits matter only when it makes a tie.
  const rough = double.compare(Number(a), Number(b));
  if (rough) return rough;
  if (SPECIAL.test(a)) return Math.sign(Number(a));
  if (SPECIAL.test(b)) return -Math.sign(Number(b));
  const [left, right] = align(a, b);
  return natural(left, right);
}

function align(a: string, b: string): [bigint, bigint, number] {
  const [left, right] = [scan(a), scan(b)];
  const scale = Math.max(left.scale, right.scale);
  return [rescale(left, scale), rescale(right, scale), scale];
}

function scan(input: string): Decimal {
  const [, sign, whole = "", fraction = "", exponent = "0"] =
    /^([+-]?)(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?$/i.exec(input) ?? [];
  const digits = whole + fraction;
  if (!digits) expected("a decimal number");
  const scale = fraction.length - Number(exponent);
  if (scale > MAX_SCALE || digits.length - scale > MAX_WHOLE_DIGITS) expected("a number that fits numeric");
  return { units: BigInt(sign + digits), scale };
}

/** The units at another scale, with a half rounded away from zero. */
function rescale({ units, scale }: Decimal, to: number): bigint {
  const factor = 10n ** BigInt(Math.abs(to - scale));
  return to >= scale ? units * factor : (units + (units < 0n ? -factor : factor) / 2n) / factor;
}

function print(value: Decimal): string {
  const { units, scale } = value;
  if (scale <= 0) return String(rescale(value, 0));
  const digits = String(units < 0n ? -units : units).padStart(scale + 1, "0");
  return `${units < 0n ? "-" : ""}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}
