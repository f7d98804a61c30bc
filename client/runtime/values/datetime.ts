import { expected, natural, type Type } from "./type.js";

const CLOCK = /^(\d\d):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,6}))?)?$/;
const MOMENT = /^(\d{4}|[+-]\d{6,7})-(\d\d)-(\d\d)(?:[T ]([\d:.]+)(?:Z|([+-])(0\d|1[0-5])(?::?([0-5]\d))?)?)?$/;
const EARLIEST = "-004713-11-24";
/** The calendar repeats after this long, which brings any year within the range of `Date`. */
const CYCLE_YEARS = 400;

export const date = /* @__PURE__ */ calendar("a date such as 2027-01-31", 5_874_897, (day) => day);
export const timestamp = /* @__PURE__ */ calendar(
  "a timestamp such as 2027-01-31T09:30:00",
  294_276,
  (day, at) => `${day}T${at}`,
);
export const timestamptz = /* @__PURE__ */ calendar(
  "a Date, or a timestamp such as 2027-01-31T09:30:00Z",
  294_276,
  (day, at) => `${day}T${at}Z`,
  "zoned",
);

export const time: Type<string> = {
  parse: (input) => clock(String(input)) ?? expected("a time such as 09:30:00"),
  compare: natural,
};

/** The timestamp that equals a date. */
export function midnight(day: string): string {
  return day.endsWith("infinity") ? day : `${day}T00:00:00.000000`;
}

function calendar(
  form: string,
  lastYear: number,
  spell: (day: string, at: string) => string,
  zoned?: "zoned",
): Type<string> {
  return {
    compare,
    estimate,
    parse(input) {
      if (input === "infinity" || input === "-infinity") return input;
      const given = zoned && input instanceof Date ? input.toJSON() : input;
      const parts = (typeof given === "string" && MOMENT.exec(given)) || expected(form);
      const [, year, month, day, timeOfDay = "00:00", sign, zoneHours = 0, zoneMinutes = 0] = parts;
      const at = clock(timeOfDay) ?? expected(form);
      const shift = Math.floor(Number(year) / CYCLE_YEARS) * CYCLE_YEARS - 2000;
      const moment = new Date(Date.UTC(Number(year) - shift, Number(month) - 1, Number(day)));
      if (moment.getUTCMonth() !== Number(month) - 1) expected("a day that exists");
      // As in Postgres, a type with no zone ignores one.
      const offset = zoned ? (sign === "-" ? -1 : 1) * (Number(zoneHours) * 60 + Number(zoneMinutes)) : 0;
      moment.setUTCHours(Number(at.slice(0, 2)), Number(at.slice(3, 5)) - offset);
      const iso = moment.toISOString();
      const utcYear = moment.getUTCFullYear() + shift;
      const utcDay = spellYear(utcYear) + iso.slice(4, 10);
      if (utcYear > lastYear || compare(utcDay, EARLIEST) < 0) expected("a date within the type's range");
      return spell(utcDay, iso.slice(11, 16) + at.slice(5));
    },
  };
}

function clock(input: string): string | undefined {
  const [, hours, minutes, seconds = "00", fraction = ""] = CLOCK.exec(input) ?? [];
  const spelled = `${hours}:${minutes}:${seconds}.${fraction.padEnd(6, "0")}`;
  return hours && spelled <= "24:00:00.000000" ? spelled : undefined;
}

function spellYear(year: number): string {
  if (year >= 1 && year <= 9999) return String(year).padStart(4, "0");
  return (year < 0 ? "-" : "+") + String(Math.abs(year)).padStart(6, "0");
}

function compare(a: string, b: string): number {
  // Within one year, and between years of four digits, the text is in order.
  return a[4] === "-" && b[4] === "-" ? natural(a, b) : natural(yearOf(a), yearOf(b)) || natural(a, b);
}

/** The digits down to the second, as one number. */
function estimate(value: string): number {
  const rest = value.slice(value.indexOf("-", 1)).replace(/\D/g, "");
  return yearOf(value) * 1e10 + Number(rest.slice(0, 10).padEnd(10, "0"));
}

function yearOf(value: string): number {
  return value.endsWith("infinity") ? Number(value.replace("i", "I")) : Number.parseInt(value, 10);
}
