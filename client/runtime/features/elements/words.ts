import type { Write } from "../../api/client.js";
import type { Entry, Failure } from "../../api/states.js";

const changes = (count: number): string => (count === 1 ? "1 change" : `${count} changes`);

/** All that the elements say. Assign to it before they are shown, to reword or translate them. */
export const words = {
  loading: "Loading…",
  empty: "Nothing here yet.",
  stale: (as_of: number): string =>
    `As of ${new Date(as_of).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" })}`,
  partial: "(there may be more)",
  unavailable: (failure: Failure): string => `Cannot load this: ${failure.message}`,
  pending: "Waiting for confirmation",
  leaving: "Leaves this list once it is confirmed",
  corrected: "Adjusted by the server",
  /** A list also gives the row's entry. */
  failed: (failure: Failure, _entry?: Entry<unknown>): string => `Not saved: ${failure.message}`,
  retry: "Retry",
  dismiss: "Dismiss",

  connecting: "Connecting",
  live: "Live",
  lost: (failure?: Failure): string =>
    !failure || failure.code === "network" || failure.code === "offline" ? "Offline" : `Offline: ${failure.message}`,
  toSend: (count: number): string => `${changes(count)} to send`,
  notStored: (count: number): string => `${changes(count)} to send, lost if this page closes`,
  notSaved: (count: number): string => `${changes(count)} not saved`,
  outdated: "This page is out of date. Your changes are kept.",
  reload: "Reload",

  write({ name, label }: Write): string {
    const plain = name
      .replace(/^ship:/, "")
      .replaceAll("_", " ")
      .replace(/^./u, (first) => first.toUpperCase());
    return label && name.startsWith("ship:") ? `${plain}: ${label}` : (label ?? plain);
  },
  lostWrites: (count: number): string => changes(count),
  willSend: "Will be sent",
  willAsk: "Will be sent, and may be refused",
  more: (count: number): string => `and ${count} more`,
  retryAll: "Retry all",
  dismissAll: "Dismiss all",
};

export type Words = typeof words;
