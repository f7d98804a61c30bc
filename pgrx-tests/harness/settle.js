import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { oracle } from "./oracle.js";

/**
 * Asserts law 7 for one subscriber: its replica comes to equal Postgres unprompted, and still does once everything
 * committed so far has arrived. After this, what is not in its `bytes` was never going to be sent.
 */
export async function settle(database, subscriber) {
  const { scopes } = subscriber.replica;
  const expected = [];
  for (const scope of scopes) expected.push(await oracle(database, subscriber.user, scope.expected));
  const held = () => scopes.map((scope) => scope.rows());

  let compared;
  const equal = () => {
    if (compared === subscriber.replica.frames) return false;
    compared = subscriber.replica.frames;
    return isDeepStrictEqual(held(), expected);
  };
  await subscriber.until(equal, "its replica to equal Postgres").catch((error) => {
    // The difference in rows does not say why the stream stopped.
    console.error(error.message, subscriber.fanout.process?.stderr.slice(-2000));
    assert.deepEqual(held(), expected);
    throw error;
  });

  // Receipts arrive in commit order, and even a refused write has one.
  await subscriber.mutate("a write that marks the end of the stream");
  const isCurrent = ({ state = "current" }) => state === "current";
  await subscriber.until(() => scopes.every(isCurrent), "its refreshed queries to be current");
  assert.deepEqual(held(), expected);
}

/** Asserts law 6: none of these texts has ever been on the subscriber's streams. */
export function assertNeverSent(subscriber, ...texts) {
  const leaked = texts.filter((text) => subscriber.bytes.includes(text));
  assert.deepEqual(leaked, [], `${subscriber.user} was sent ${leaked.join(", ")}`);
}
