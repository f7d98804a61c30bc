import type { Readable, Status } from "../api/client.js";
import { CallFailed } from "../api/states.js";
import { isOutdated } from "../protocol/wire.js";
import type { Result } from "../replica/query-cache.js";
import { type Call, checkSize, plan } from "../schema/call.js";
import type { Mutation, Outcome, Waiter } from "../schema/schema.js";
import type { SavedWrite } from "../storage/records.js";
import { hex } from "../values/text.js";
import { identical } from "../values/type.js";
import { OFFLINE } from "../writes/outbox.js";
import { type AdvisedTable, type Core, cores } from "./internals.js";
import { SessionManager } from "./session-manager.js";

/** Takes the app's queries and writes to the current session. It outlives sessions, which come and go with the user. */
export class ClientCore extends SessionManager implements Core {
  readonly calls = new WeakMap<object, Call>();
  /** Begins the `ref` of each write made here. */
  readonly #author = hex(this.host.randomBytes(10));
  #made = 0;
  #status: Status | undefined;
  /** The server has refused something because this code is older than the database. */
  #reload = false;

  status(): Status {
    const { connection } = this;
    const lost = connection.state === "lost" && connection.failure;
    this.#reload ||= [...this.cache.refused.values()].some(isOutdated);
    const next: Status = {
      connection: connection.state === "catching_up" ? "connecting" : connection.state,
      ...(lost && { failure: lost }),
      reload: this.#reload || (lost && isOutdated(lost)),
    };
    if (!identical(this.#status, next)) this.#status = next;
    return this.#status as Status;
  }

  assertOpen(): void {
    if (this.closed) throw new CallFailed({ code: "closed", message: "the client is closed" });
  }

  assertSignedIn(): void {
    this.assertOpen();
    if (!this.options.token) throw new CallFailed({ code: "guest", message: "a guest can only read live queries" });
  }

  query(call: Call): Readable<Result> {
    const retain = () => {
      this.assertOpen();
      return this.activeQueries.retain(call);
    };
    const readable = this.publisher.readable(() => this.activeQueries.get(call), retain);
    this.calls.set(readable, call);
    cores.set(readable, this);
    // A framework reads before it subscribes.
    if (!this.closed && this.cache.isAtHand(call)) retain()();
    return readable;
  }

  write(call: Call, mutation: Mutation, waiter?: Waiter): void {
    this.assertSignedIn();
    if (this.failure?.code === "storage") throw new CallFailed(this.failure);
    const { kind, contract, onlineOnly: perishable = this.mode.onlineOnly } = mutation;
    const now = this.now();
    const ops = plan(call.name, mutation, { args: call.args, now, user: this.cache.user });
    checkSize(call, ops);
    const draft = { ...call, ref: this.#author + ++this.#made, kind, contract, now, perishable, waiter };
    for (const { advise } of new Set<AdvisedTable>(ops.map(({ table }) => table))) advise?.(this, draft, ops, mutation);
    if (perishable && this.connection.state === "lost") throw new CallFailed(OFFLINE);
    for (const observer of this.observers) observer.made?.(draft, ops, mutation);
    if (this.session) this.session.write(draft, ops);
    else this.drafts.add(draft, ops);
    this.publisher.publishWrite();
  }

  /** Replaces a failed or dead write with a new one, at the end of the queue. */
  retryWrite(id: number): void {
    const write = this.session?.role.dismiss(id);
    if (write) {
      const { name, args, json, ref, kind, contract, steps, label } = write;
      const perishable = this.schema.mutations[name]?.onlineOnly ?? this.mode.onlineOnly;
      this.session?.write({ name, args, json, ref, kind, contract, steps, label, now: this.now(), perishable });
    }
    this.publisher.publishWrite();
  }

  protected ended(write: SavedWrite, outcome: Outcome): void {
    if (!write.ref.startsWith(this.#author)) return;
    this.#reload ||= "code" in outcome && isOutdated(outcome);
    for (const observer of this.observers) observer.ended?.(write, outcome);
  }
}
