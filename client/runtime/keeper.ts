import type { Keeper } from "./api.js";
import type { Call } from "./call.js";
import type { Inside } from "./facade.js";
import type { Schema } from "./schema.js";
import type { Session } from "./session.js";
import { CallFailed } from "./states.js";
import type { Shelf } from "./storage.js";
import type { Release } from "./watches.js";

/** `db.storage`. A pin keeps its query as a subscriber would. */
export function keeper(schema: Schema, inside: Inside): Keeper {
  const { publisher, watches, calls, session } = inside;
  const retained = new Map<string, Release>();
  const waiting: (() => void)[] = [];
  const wake = () => waiting.splice(0).map((run) => run());
  const nobodys = memoryShelf();
  let shelf = nobodys;

  function retainPins(): void {
    const before = new Map(retained);
    retained.clear();
    for (const call of shelf.contents.pinned) {
      // A pin may be that of a tab with other code.
      if (!Object.hasOwn(schema.queries, call.name)) continue;
      retained.set(call.json, before.get(call.json) ?? watches.retain(call));
      before.delete(call.json);
    }
    for (const release of before.values()) release();
  }

  async function opened(): Promise<Session> {
    for (inside.assertOpen(); !session(); inside.assertOpen()) await new Promise<void>((run) => waiting.push(run));
    return session() as Session;
  }

  async function setPin(query: object, isPinned: boolean): Promise<void> {
    // The items of `pinned` are calls.
    const call = calls.get(query) ?? (!isPinned && "json" in query && (query as Call));
    if (!call) throw new TypeError("storage: expected a query of this client");
    await opened();
    await shelf.setPin(call, isPinned).catch((error) => {
      throw new CallFailed({ code: "storage", message: String(error) });
    });
  }

  inside.closers.add(wake);
  inside.observers.add({
    started(started) {
      shelf = started.store.shelf ?? memoryShelf();
      shelf.onChange = () => {
        if (session() !== started) return;
        retainPins();
        publisher.publish();
      };
      retainPins();
      wake();
    },
    stopped() {
      shelf = nobodys;
      for (const release of retained.values()) release(true);
      retained.clear();
    },
  });
  return {
    ...publisher.readable(() => shelf.contents),
    pin: (query) => setPin(query, true),
    unpin: (query) => setPin(query, false),
    async usage() {
      const { store, holdings } = await opened();
      const held = store.durable ? holdings.views().filter(({ isLoaded }) => isLoaded) : [];
      const queries = held.map(({ call }) => ({ name: call.name, args: call.args, rows: holdings.count(call) }));
      return { ...(await shelf.space()), queries };
    },
  };
}

function memoryShelf(): Shelf {
  const shelf = {
    contents: { pinned: [] as Call[], evictions: [] },
    onChange() {},
    async setPin(call: Call, isPinned: boolean) {
      const others = shelf.contents.pinned.filter(({ json }) => json !== call.json);
      shelf.contents = { pinned: isPinned ? [...others, call] : others, evictions: [] };
      shelf.onChange();
    },
    space: async () => ({ bytes: 0, quota: 0, persisted: false }),
  };
  return shelf;
}
