import type { Holdings } from "./holdings.js";
import type { Draft } from "./outbox.js";
import type { QueuedWrite } from "./queue.js";
import type { Context, Role } from "./role.js";
import type { Store } from "./storage.js";
import { Streamer } from "./streamer.js";

/** Everything that belongs to one user: their scopes, and the role in which this tab reads and writes them. */
export class Session {
  readonly holdings: Holdings;
  readonly store: Store;
  role!: Role;
  protected readonly context: Context;
  protected closed = false;

  constructor(context: Context) {
    this.context = context;
    this.holdings = context.holdings;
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
