// Storage for a client that has no IndexedDB.

export type { KeyValueStore } from "./key-value.js";
export { keyValueStorage } from "./key-value.js";
export { type RunSql, sqliteStorage } from "./sqlite.js";
