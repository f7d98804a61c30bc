import { bind } from "../schema/call.js";
import type { Waiter } from "../schema/schema.js";
import type { ClientCore } from "./client-core.js";
import { confirm } from "./confirm.js";
import { type ClientSchema, cores, type Untyped } from "./internals.js";

/** Makes the object that the app holds, with a function for each declaration, and starts the client. */
export function facade(schema: ClientSchema, core: ClientCore): Untyped {
  const db: Untyped = {
    query: mapValues(schema.queries, (query, name) => (args?: unknown) => core.query(bind(name, query.params, args))),
    mutate: mapValues(schema.mutations, (mutation, name) => (args?: unknown) => {
      const start = (waiter?: Waiter) => core.write(bind(name, mutation.params, args), mutation, waiter);
      return mutation.promise ? mutation.promise(start) : start();
    }),
    fetch: mapValues(schema.fetches, (fetch, name) => (args?: unknown) => fetch(core, name, args)),
    table: mapValues(schema.patches, (patch) => patch.open(core)),
    writes: {
      ...core.publisher.readable(() => (core.session?.role ?? core.drafts).list()),
      confirm: (run) => confirm(core, run),
      retry: (id) => core.retryWrite(id),
      dismiss(id) {
        core.session?.role.dismiss(id);
        core.publisher.publish();
      },
    },
    status: core.publisher.readable(() => core.status()),
    close: (options) => core.close(options),
  };
  const parts = mapValues(schema.parts ?? {}, (part) => part(core, db));
  cores.set(Object.assign(db, parts), core);
  void core.start();
  return db;
}

function mapValues<From, To>(from: Readonly<Record<string, From>>, make: (value: From, name: string) => To) {
  return Object.fromEntries(Object.entries(from).map(([name, value]) => [name, make(value, name)]));
}
