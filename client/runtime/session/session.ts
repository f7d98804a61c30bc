import type { QueryCache } from "../replica/query-cache.js";
import type { Store } from "../storage/store.js";
import type { Draft } from "../writes/outbox.js";
import type { QueuedWrite } from "../writes/queue.js";
import type { Context, Role } from "./role.js";
import { Streamer } from "./streamer.js";

/** Everything that belongs to one user: their scopes, and the role in which this tab reads and writes them. */
export class Session {
  readonly cache: QueryCache;
  readonly store: Store;
  role!: Role;
  protected readonly context: Context;
  protected closed = false;

  constructor(context: Context) {
    this.context = context;
    this.cache = context.cache;
    this.store = context.store;
  }

  start(): this {
    const streamer = new Streamer(this.context);
    this.role = streamer;
    streamer.start();
    return this;
  }

  write(draft: Draft, ops?: QueuedWrite["ops"]): void {
    this.role.add(draft, ops);
  }

  /** Stops at once, and resolves when all is stored. */
  async close(): Promise<void> {
    this.closed = true;
    await this.flush();
    await this.store.close();
  }

  protected flush(): Promise<void> {
    return this.role.close();
  }
}
