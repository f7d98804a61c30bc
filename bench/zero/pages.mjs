// Zero's side of ../issues/pages.mjs. With `byCursor`, each page is a query that starts after the page before it.
import { Zero } from "@rocicorp/zero";
import { mutators, queries, schema } from "./issues.mjs";

export async function open({ url, user, list, byCursor }) {
  const settings = { cacheURL: url, schema, mutators, kvStore: "mem", logLevel: "error" };
  const client = new Zero({
    ...settings,
    userID: user,
    auth: user,
    context: { user },
    storageKey: crypto.randomUUID(),
  });
  const watch = (query) =>
    new Promise((resolve, reject) => {
      const view = client.materialize(query, { ttl: "none" });
      view.addListener((_, state, error) => {
        if (state === "error") reject(new Error(JSON.stringify(error)));
        if (state === "complete") resolve(view);
      });
    });
  await watch(queries.bare_issue(list.workspace));

  const views = [];
  const rows = () => views.flatMap((view) => view.data);
  return {
    async show(n) {
      const [held, last] = [rows().length, views.at(-1)?.data.at(-1)];
      const page = byCursor && last ? { n: n - held, after: { id: last.id, modified_at: last.modified_at } } : { n };
      views.push(await watch(queries.recent_issues({ ...list, ...page })));
      if (!byCursor && views.length > 1) views.shift().destroy();
    },
    lines: () =>
      rows().map(({ id, title, assignee, links }) => ({
        id,
        title,
        assignee: assignee?.name ?? null,
        labels: links.map((link) => link.label.name).sort(),
      })),
    close: () => client.close(),
  };
}
