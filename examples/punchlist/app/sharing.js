// The dialog with a project's read-only link.

import { db } from "./db.js";
import { byId } from "./dom.js";
import { complain, openDialog } from "./forms.js";

const dialog = byId("sharing");

export function offerLink({ id, share_token }) {
  // A new project has no token until Postgres has stored it.
  byId("share").hidden = !share_token;
  // A fragment is never sent to a server, so the token stays out of logs.
  byId("link").href = `share.html#${share_token}`;
  byId("replace-link").onclick = async () => {
    if (!confirm("Replace the link? Everyone who has the old one will lose access.")) return;
    try {
      await db.mutate.replace_link({ project_id: id });
      complain(dialog);
      byId("link-replaced").textContent = "This is a new link. The old one no longer works.";
    } catch (error) {
      complain(dialog, error);
    }
  };
}

byId("share").onclick = () => {
  complain(dialog);
  byId("link-replaced").textContent = "";
  openDialog(dialog);
};
