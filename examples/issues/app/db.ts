import { connect } from "../sync/index.js";

// `ship dev` signs a token for anybody. Add ?user=user2 to the address to be somebody else.
export const me = new URLSearchParams(location.search).get("user") ?? "user1";

export const db = connect({
  url: location.origin,
  token: async () => (await fetch(`/dev/token?sub=${encodeURIComponent(me)}`)).text(),
  onDeadLetter: ({ failure }) => console.warn(failure.message),
});
