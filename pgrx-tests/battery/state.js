import { cellOf } from "./types.js";

/**
 * Every row of a schema at one moment. A record has its `cells` by name and its `key` in the protocol's spelling,
 * and the `row` and `id` that the client makes of it.
 */
export class State {
  #client;
  #tables;
  #records;

  constructor(client, tables, records = []) {
    this.#client = client;
    this.#tables = tables;
    this.#records = records;
  }

  /** The next state, and the records that only one of the two has. */
  after({ put, gone }) {
    const added = (put ?? []).map(([place, position, texts]) => {
      const table = this.#tables[position];
      const list = table.columns.map(({ type }, at) => cellOf(type, texts[at]));
      const cells = Object.fromEntries(table.columns.map(({ name }, at) => [name, list[at]]));
      const key = table.key.map(({ name }) => String(cells[name]));
      return { place, table, cells, key, ...this.#client.decode(table.name, list) };
    });
    const removed = this.#records.filter(({ place }) => gone.includes(place));
    const kept = this.#records.filter((record) => !removed.includes(record));
    return { state: new State(this.#client, this.#tables, [...kept, ...added]), changed: [...removed, ...added] };
  }

  /** In the order of their keys, which unlike their places is the same on every run. */
  of(table) {
    return this.#records.filter((record) => record.table === table).sort((a, b) => (`${a.key}` < `${b.key}` ? -1 : 1));
  }

  byId(table, id) {
    return this.#records.find((record) => record.table === table && record.id === id);
  }

  byKey(table, key) {
    const matches = (part, at) => key[at] !== null && part === String(key[at]);
    return this.#records.find((record) => record.table === table && record.key.every(matches));
  }

  /** The keys of the rows that the user may read, by table. */
  keys() {
    const visible = (table) => this.of(table).filter(({ cells }) => table.admits(cells));
    return new Map(this.#tables.map((table) => [table, visible(table).map(({ key }) => key)]));
  }
}
