// Who else has this project open.

import { db } from "./db.js";
import { byId } from "./dom.js";
import { html, render } from "./sync/elements.js";
import { nameOf } from "./wording.js";

let me;

/** Shows this user to the others and them here, until the returned function is called. */
export function followViewers(project_id, items) {
  const room = db.presence.viewers({ project_id });
  const own = room.join();
  me = own;
  const stop = room.subscribe((peers) => {
    const avatars = [...new Map(peers.map(({ user, state }) => [user, state]))].map(([user, { item_id }]) => {
      const item = items.get().data?.find(({ value }) => value.id === item_id)?.value;
      const says = item ? `${nameOf(user)}, in “${item.title}”` : nameOf(user);
      return html`<li><span role="img" aria-label="${says}" title="${says}">${[...nameOf(user)][0]}</span></li>`;
    });
    render(byId("viewers"), html`${avatars}`);
  });
  return () => {
    stop();
    own.leave();
  };
}

/** With no id, says that no item is open. */
export const lookAt = (item_id) => me?.set({ item_id });
