import { once } from "node:events";
import { setTimeout } from "node:timers/promises";

export const DEADLINE_MS = Number(process.env.SHIP_TEST_DEADLINE_MS ?? 60_000);
const RETRY_MS = 20;

/** Returns the first truthy answer of `check`, asking now and at each "change" event. `what` may be a function. */
export async function until(emitter, check, what, deadlineMs = DEADLINE_MS) {
  const overdue = new AbortController();
  const timer = globalThis.setTimeout(() => overdue.abort(), deadlineMs);
  try {
    for (;;) {
      const answer = check();
      if (answer) return answer;
      await once(emitter, "change", { signal: overdue.signal }).catch(() => {
        throw timedOut(what);
      });
    }
  } finally {
    clearTimeout(timer);
  }
}

/** Like `until`, for what sends no events, such as a row of pg_stat_activity. */
export async function poll(check, what) {
  const deadline = Date.now() + DEADLINE_MS;
  for (;;) {
    const answer = await check();
    if (answer) return answer;
    if (Date.now() > deadline) throw timedOut(what);
    await beforeRetry();
  }
}

export const beforeRetry = () => setTimeout(RETRY_MS);

const timedOut = (what) => new Error(`timed out waiting for ${typeof what === "function" ? what() : what}`);
