import type { Options } from "./api/client.js";
import { ClientCore } from "./core/client-core.js";
import { facade } from "./core/facade.js";
import type { ClientSchema, Untyped } from "./core/internals.js";
import type { ClientMode } from "./core/session-manager.js";
import { webHost } from "./host/web.js";
import { QueryCache } from "./replica/query-cache.js";
import { Session } from "./session/session.js";
import { memoryStorage } from "./storage/memory.js";

/** The client of `--thin`, which has no disk and knows of no other tab. A write that waited in it would not outlast a reload, so none does. */
export function createThinClient(schema: ClientSchema, options: Options): Untyped {
  const host = webHost(options, memoryStorage);
  const mode: ClientMode = { session: (context) => new Session(context).start(), Cache: QueryCache, onlineOnly: true };
  return facade(schema, new ClientCore(schema, options, host, mode));
}
