// Prints the milliseconds until Zero's client has a project's items, with its store in memory, then their count.
import { Zero } from "@rocicorp/zero";
import { mutators, queries, schema } from "./items.mjs";

const [cacheURL, project] = process.argv.slice(2);
const [user, started] = [crypto.randomUUID(), performance.now()];
const client = new Zero({ cacheURL, userID: user, auth: user, schema, mutators, kvStore: "mem", logLevel: "error" });
client.materialize(queries.items(project)).addListener((rows, state) => {
  if (state === "unknown") return;
  console.log(performance.now() - started, rows.length);
  process.exit();
});
