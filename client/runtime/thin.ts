import type { Options } from "./api.js";
import { facade, type Untyped } from "./facade.js";
import type { Schema } from "./schema.js";
import { Session } from "./session.js";
import { memoryStorage } from "./storage.js";
import { webHost } from "./web.js";

/** The client of `--thin`, which has no disk and knows of no other tab. A write that waited in it would not outlast a reload, so none does. */
export function createThinClient(schema: Schema, options: Options): Untyped {
  const host = webHost(options.url, memoryStorage);
  return facade(schema, options, host, { session: (context) => new Session(context).start(), onlineOnly: true }).api;
}
