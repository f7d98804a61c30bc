import { join } from "node:path";
import sqlite from "node-sqlite3-wasm";
import { scratchFolder } from "../../../pgrx-tests/harness/scratch.js";

export const sqliteFile = () => join(scratchFolder(), "ship.db");

/** Each opens a file, and gives the function that `sqliteStorage` takes. React Native's drivers answer later. */
export const DRIVERS = {
  synchronous(t, file) {
    const database = new sqlite.Database(file);
    t.after(() => database.close());
    return (sql, params) => database.all(sql, params);
  },
  asynchronous(t, file) {
    const run = DRIVERS.synchronous(t, file);
    return (sql, params) => new Promise(setImmediate).then(() => run(sql, params));
  },
};
