import { connect } from "./sync/index.js";

/** Whom the address names, or else whoever last used this browser. */
export const user = new URLSearchParams(location.search).get("user") || localStorage.getItem("user") || "ana";
localStorage.setItem("user", user);

const key = `token of ${user}`;
const JWT = /^[\w-]+\.[\w-]+\.[\w-]+$/;

/** `ship dev` signs a token for anyone. A real app asks its own sign-in service. */
async function token() {
  const answer = await fetch(`/dev/token?sub=${encodeURIComponent(user)}`, { signal: AbortSignal.timeout(10_000) })
    .then((response) => response.text())
    .catch(() => "");
  // A gateway or a hotel's network may answer with a page of its own, even with status 200.
  if (JWT.test(answer)) localStorage.setItem(key, answer);
  // The last token may still be good.
  const latest = localStorage.getItem(key);
  if (!latest) throw new Error(`could not sign in as ${user}`);
  return latest;
}

export const db = connect({
  url: location.origin,
  token,
  // One bar of signal must not keep the stored rows off the screen.
  lastToken: localStorage.getItem(key),
  // <ship-changes> shows each dead letter to the user until it is retried or dismissed.
  onDeadLetter: (letter) => console.warn(letter),
});
