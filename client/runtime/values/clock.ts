// Times that move with the clock. Days and months are those of UTC.

import { midnight } from "./datetime.js";

const DAY_MS = 86_400_000;

/** `now` plus an interval. As in Postgres, a month that is too short ends the sum on its last day. */
export function later(now: string, months: number, days: number, micros: number): string {
  const moment = new Date(now);
  const day = moment.getUTCDate();
  moment.setUTCMonth(moment.getUTCMonth() + months, day);
  if (moment.getUTCDate() !== day) moment.setUTCDate(0);
  const sum = new Date(moment.getTime() + days * DAY_MS + Math.floor(micros / 1000));
  return (
    sum.toJSON()?.replace("Z", "000Z") ?? (months * 30 + days + micros / DAY_MS / 1000 < 0 ? "-infinity" : "infinity")
  );
}

/** `current_date` plus some days. */
export function today(now: string, days: number): string {
  return later(now, 0, days, 0).replace(/T.*/, "");
}

/** The instant that equals a date or a timestamp. */
export function inUtc(time: string): string {
  return time.endsWith("infinity") ? time : `${time.includes("T") ? time : midnight(time)}Z`;
}
