// Prints the milliseconds from `connect` to a query's first complete result, then its row count.
import { open, project_id, url } from "./script.mjs";

// Node loads its HTTP client on first use, which a browser does not have to.
await (await fetch(`${url}/healthz`)).text();

const started = performance.now();
const db = open();
db.query.items_for_project({ project_id }).subscribe((synced) => {
  if (synced.state === "failure") throw new Error(JSON.stringify(synced.failure));
  if (synced.state !== "success") return;
  const elapsed = performance.now() - started;
  console.log(elapsed, new Set(synced.data.map((entry) => entry.value.id)).size);
  process.exit();
});
