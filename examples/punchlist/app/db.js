import { connect } from "./sync/index.js";

export const user = new URLSearchParams(location.search).get("user") ?? "ana";

/** `ship dev` signs a token for anyone. A real app asks its own sign-in service. */
async function token() {
  const response = await fetch(`/dev/token?sub=${encodeURIComponent(user)}`);
  if (!response.ok) throw new Error(`could not sign in as ${user}`);
  return response.text();
}

export const db = connect({ url: location.origin, token });
