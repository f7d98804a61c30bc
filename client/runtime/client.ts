import type { Options } from "./api/client.js";
import { ClientCore } from "./core/client-core.js";
import { facade } from "./core/facade.js";
import type { ClientSchema } from "./core/internals.js";
import { inspector } from "./features/inspect.js";
import { storageApi } from "./features/pins.js";
import { isUndone, opsOf } from "./features/undo/inverse.js";
import { undoApi } from "./features/undo/stacks.js";
import type { Host } from "./host/host.js";
import { RecentCache } from "./replica/recent-cache.js";
import type { UndoStep } from "./schema/schema.js";
import { TabSession } from "./tabs/tab-session.js";

/** The whole client: with a disk and other tabs, where the host has them. */
export function createClient(schema: ClientSchema, options: Options, host: Host) {
  const withUndo = { ...schema, isUndone, opsOf: (steps: readonly UndoStep[]) => opsOf(schema, steps) };
  const core = new ClientCore(withUndo, options, host, {
    session: (context) => new TabSession(context).start(),
    Cache: RecentCache,
  });
  const db = facade(schema, core);
  const storage = storageApi(schema, core);
  return Object.assign(db, { history: undoApi(schema, core), storage, inspect: inspector(core, storage) });
}
