// Prints the milliseconds from `connect` to a query's first complete result, then its row count.
const [folder, url, token, project_id] = process.argv.slice(2);
const { connect } = await import(`${folder}/index.js`);

// Node loads its HTTP client on first use, which a browser does not have to.
await (await fetch(`${url}/healthz`)).text();

const started = performance.now();
const db = connect({ url, token: () => token, onDeadLetter: console.error });
db.query.items_for_project({ project_id }).subscribe((synced) => {
  if (synced.state === "failure") throw new Error(JSON.stringify(synced.failure));
  if (synced.state !== "success") return;
  const elapsed = performance.now() - started;
  console.log(elapsed, new Set(synced.data.map((entry) => entry.value.id)).size);
  process.exit();
});
