import { expected, natural, type Type } from "./type.js";

const DURATION =
  /^P(?=.)(?:(-?\d+)Y)?(?:(-?\d+)M)?(?:(-?\d+)W)?(?:(-?\d+)D)?(?:T(?=.)(?:(-?\d+)H)?(?:(-?\d+)M)?(?:(-?)(\d+)(?:\.(\d{1,6}))?S)?)?$/;
const EXTREME = 2n ** 32n + 2n ** 63n;
const IN_RANGE = "a duration within the type's range";

/** An ISO 8601 duration. Postgres keeps months, days and microseconds, and carries nothing from one to another. */
export const interval: Type<string> = {
  parse(input) {
    const parts = (typeof input === "string" && DURATION.exec(input)) || expected("a duration such as P1DT2H30M");
    const part = (at: number) => BigInt(parts[at] ?? 0);
    const seconds = BigInt(`${parts[7] ?? ""}${parts[8] ?? 0}${(parts[9] ?? "").padEnd(6, "0")}`);
    const months = within(32, part(1) * 12n + part(2));
    const days = within(32, part(3) * 7n + part(4));
    const micros = within(64, (part(5) * 60n + part(6)) * 60_000_000n + seconds);
    // From Postgres 17, these two are infinity.
    const sum = months + days + micros;
    if (sum === -EXTREME || sum === EXTREME - 3n) expected(IN_RANGE);
    const date = unit(months / 12n, "Y") + unit(months % 12n, "M") + unit(days, "D");
    const minutes = micros / 60_000_000n;
    const time = unit(minutes / 60n, "H") + unit(minutes % 60n, "M") + unit(Number(micros % 60_000_000n) / 1e6, "S");
    return time ? `P${date}T${time}` : `P${date || "T0S"}`;
  },
  compare: natural,
};

function unit(count: bigint | number, letter: string): string {
  return count ? count + letter : "";
}

function within(bits: number, count: bigint): bigint {
  return BigInt.asIntN(bits, count) === count ? count : expected(IN_RANGE);
}
