// The bare SQL's side of pages.mjs, through node-postgres.
import pg from "pg";

let connected;

export async function open({ url, user, text }) {
  const client = new pg.Client(url);
  connected ??= client.connect().then(() => client);
  const shared = await connected;
  let rows;
  return {
    async show() {
      ({ rows } = await shared.query({ name: "list", text, values: [user] }));
    },
    lines: () => rows,
    close() {},
  };
}
