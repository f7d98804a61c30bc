import { connect } from "./sync/index.js";

export const user = new URLSearchParams(location.search).get("user") ?? "ana";

/** `ship dev` signs a token for anyone. A real app asks its own sign-in service. */
async function token() {
  const key = `token of ${user}`;
  const url = `/dev/token?sub=${encodeURIComponent(user)}`;
  // One bar of signal must not keep the stored rows off the screen.
  const response = await fetch(url, { signal: AbortSignal.timeout(3000) }).catch(() => undefined);
  if (response?.ok) localStorage.setItem(key, await response.text());
  // Offline, the last token still says whose rows to show, even if it has expired.
  const latest = localStorage.getItem(key);
  if (!latest) throw new Error(`could not sign in as ${user}`);
  return latest;
}

// <ship-changes> shows each dead letter to the user until it is retried or dismissed.
export const db = connect({ url: location.origin, token, onDeadLetter: (letter) => console.warn(letter) });
