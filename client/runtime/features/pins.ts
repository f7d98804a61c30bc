import type { Keeper } from "../api/client.js";
import { CallFailed } from "../api/states.js";
import type { Release } from "../core/active-queries.js";
import type { Core } from "../core/internals.js";
import type { Cancel } from "../host/host.js";
import type { Call } from "../schema/call.js";
import type { Schema } from "../schema/schema.js";
import type { Session } from "../session/session.js";
import type { PinStore } from "../storage/store.js";

/** `db.storage`. A pin keeps its query as a subscriber would. */
export function storageApi(schema: Schema, core: Core): Keeper {
  const { publisher, activeQueries, calls } = core;
  const retained = new Map<string, Release>();
  const waiting: (() => void)[] = [];
  const wake = () => waiting.splice(0).map((run) => run());
  const signedOut = memoryPinStore();
  let pinStore = signedOut;

  function retainPins(): void {
    const before = new Map(retained);
    retained.clear();
    for (const call of pinStore.contents.pinned) {
      // A pin may be that of a tab with other code.
      if (!Object.hasOwn(schema.queries, call.name)) continue;
      retained.set(call.json, before.get(call.json) ?? activeQueries.retain(call));
      before.delete(call.json);
    }
    for (const release of before.values()) release();
  }

  async function opened(): Promise<Session> {
    for (core.assertOpen(); !core.session; core.assertOpen()) await new Promise<void>((run) => waiting.push(run));
    return core.session as Session;
  }

  async function setPin(query: object, isPinned: boolean): Promise<void> {
    // The items of `pinned` are calls.
    const call = calls.get(query) ?? (!isPinned && "json" in query && (query as Call));
    if (!call) throw new TypeError("storage: expected a query of this client");
    await opened();
    await pinStore.setPin(call, isPinned).catch((error) => {
      throw new CallFailed({ code: "storage", message: String(error) });
    });
  }

  async function countWaiting(isTaken?: boolean): Promise<number> {
    let count = 0;
    for (const each of [(await opened()).store, ...core.observers]) count += (await each.waiting?.(isTaken)) ?? 0;
    return count;
  }

  // Some browsers ask the user about persistence, so that waits until this device has the only copy of a write.
  const isAtStake = ({ session } = core) => session?.role.connection.state === "lost" && !!session.role.queued().length;
  let stopGuarding: Cancel | undefined;
  publisher.readable(isAtStake).subscribe((isNeeded) => {
    stopGuarding?.();
    if (isNeeded) pinStore.persist?.();
    if (isNeeded && !core.session?.store.durable) stopGuarding = core.host.guardPage?.();
  });

  core.closers.add(wake).add(() => stopGuarding?.());
  core.observers.add({
    started(started) {
      pinStore = started.store.pinStore ?? memoryPinStore();
      pinStore.onChange = () => {
        if (core.session !== started) return;
        retainPins();
        publisher.publish();
      };
      retainPins();
      wake();
    },
    stopped() {
      pinStore = signedOut;
      for (const release of retained.values()) release(true);
      retained.clear();
    },
  });
  return {
    ...publisher.readable(() => pinStore.contents),
    pin: (query) => setPin(query, true),
    unpin: (query) => setPin(query, false),
    async usage() {
      const { store, cache } = await opened();
      const held = store.durable ? cache.views().filter(({ isLoaded }) => isLoaded) : [];
      const queries = held.map(({ call }) => ({ name: call.name, args: call.args, rows: cache.count(call) }));
      return { ...(await pinStore.space()), queries, waiting: await countWaiting() };
    },
    async sendWaiting() {
      await countWaiting(true);
    },
  };
}

function memoryPinStore(): PinStore {
  const pinStore = {
    contents: { pinned: [] as Call[], evictions: [] },
    onChange() {},
    async setPin(call: Call, isPinned: boolean) {
      const others = pinStore.contents.pinned.filter(({ json }) => json !== call.json);
      pinStore.contents = { pinned: isPinned ? [...others, call] : others, evictions: [] };
      pinStore.onChange();
    },
    space: async () => ({ bytes: 0, quota: 0, persisted: false }),
  };
  return pinStore;
}
