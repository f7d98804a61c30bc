import { connect } from "./sync/index.js";

export const user = new URLSearchParams(location.search).get("user") ?? "ana";

/** `ship dev` signs a token for anyone. A real app asks its own sign-in service. */
async function token() {
  const key = `token of ${user}`;
  const response = await fetch(`/dev/token?sub=${encodeURIComponent(user)}`).catch(() => undefined);
  if (response?.ok) localStorage.setItem(key, await response.text());
  // Offline, the last token still says whose rows to show, even if it has expired.
  const latest = localStorage.getItem(key);
  if (!latest) throw new Error(`could not sign in as ${user}`);
  return latest;
}

export const db = connect({ url: location.origin, token });
