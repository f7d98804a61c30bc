import { connect, hydrate } from "./sync/index.js";
import { view } from "./view.js";

const { url, project } = document.querySelector("#place").dataset;
const db = connect({
  url,
  token: async () => (await fetch("token")).text(),
  onDeadLetter: console.error,
  snapshot: hydrate(document.querySelector("#rows").textContent),
});

const title = (item, title) => db.mutate.rename_item({ id: item.id, title });
const items = db.query.items_for_project({ project_id: project });
document.querySelector("ship-list").show(db, items, { ...view, on: { title } });
document.querySelector("ship-status").show(db);
document.querySelector("ship-changes").show(db);
document.querySelector("fieldset").disabled = false;
