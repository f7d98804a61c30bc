import type { ClientStorage } from "../../api/client.js";
import { keyValueStorage } from "./key-value.js";

/** Runs one statement on one connection, and gives its rows as objects. */
export type RunSql = (sql: string, params: string[]) => Rows | Promise<Rows>;
type Rows = readonly unknown[];

interface Pair {
  readonly key: string;
  readonly value: string;
}

/** Older builds of SQLite take 999 parameters. */
const KEYS_AT_ONCE = 400;

/** The `storage` option of `connect`, in the table `ship_sync` of a SQLite database. */
export function sqliteStorage(run: RunSql): ClientStorage {
  if (typeof run !== "function") throw new TypeError("sqliteStorage: expected a function that runs a statement");

  async function inBatches(all: readonly string[][], statement: (count: number) => string): Promise<void> {
    for (let at = 0; at < all.length; at += KEYS_AT_ONCE) {
      const batch = all.slice(at, at + KEYS_AT_ONCE);
      await run(statement(batch.length), batch.flat());
    }
  }

  async function change(changes: ReadonlyMap<string, string | undefined>): Promise<void> {
    const list = (item: string, count: number) => Array(count).fill(item).join();
    const put = [...changes].flatMap(([key, value]) => (value === undefined ? [] : [[key, value]]));
    const deleted = [...changes].flatMap(([key, value]) => (value === undefined ? [[key]] : []));
    await inBatches(deleted, (count) => `DELETE FROM ship_sync WHERE key IN (${list("?", count)})`);
    await inBatches(put, (count) => `INSERT OR REPLACE INTO ship_sync (key, value) VALUES ${list("(?, ?)", count)}`);
  }

  let isReady = false;
  async function prepare(): Promise<void> {
    if (isReady) return;
    // Rows that the user may no longer read must not stay in the file's free pages.
    await run("PRAGMA secure_delete = ON", []);
    await run("PRAGMA busy_timeout = 5000", []);
    await run("CREATE TABLE IF NOT EXISTS ship_sync (key TEXT PRIMARY KEY, value TEXT NOT NULL)", []);
    isReady = true;
  }

  return keyValueStorage({
    async read(prefix) {
      await prepare();
      const rows = await run("SELECT key, value FROM ship_sync WHERE key >= ? AND key < ?", [prefix, `${prefix}\x7f`]);
      return (rows as Pair[]).map(({ key, value }) => [key, value]);
    },
    async write(changes, guard) {
      await prepare();
      await run("BEGIN IMMEDIATE", []);
      try {
        const holds =
          !guard || (await run("SELECT 1 FROM ship_sync WHERE key = ? AND value = ?", [...guard])).length > 0;
        if (holds) await change(changes);
        await run("COMMIT", []);
        return holds;
      } catch (error) {
        // After some errors, SQLite has rolled back by itself.
        await (async () => run("ROLLBACK", []))().catch(() => {});
        throw error;
      }
    },
  });
}
