import { CallFailed, InvalidArgument } from "../../api/states.js";
import type { Row } from "../../schema/schema.js";
import type { SimTab } from "../browser/tab.js";
import { encode, revive } from "../context/values.js";
import type { World } from "../world.js";

interface Proposal {
  readonly name: string;
  readonly args: Row;
}

/** Plays the app and its users, with calls that the server makes up from the schema. */
export class Workload {
  readonly users: readonly [string, string, string];
  readonly #world: World;
  readonly #subscriptions = new Map<SimTab, (() => void)[]>();
  readonly #asked = new Map<string, Proposal[]>();

  /** Fills the world with its first rows. */
  static async start(world: World): Promise<Workload> {
    return new Workload(world, await world.ask('"populate"'));
  }

  private constructor(world: World, users: Workload["users"]) {
    this.#world = world;
    this.users = users;
  }

  /** A user mostly comes back to what they have looked at, so that the stored rows get used. They may ask for more. */
  async subscribe(tab: SimTab, isNew = this.#world.random.chance(0.5)): Promise<void> {
    const world = this.#world;
    const earlier = this.#asked.get(tab.user) ?? [];
    let query = isNew ? undefined : world.random.pick(earlier);
    if (!query) {
      const proposal = await world.ask<Proposal | null>(JSON.stringify({ propose_query: { user: tab.user } }));
      if (!proposal) return;
      query = { ...proposal, args: revive(proposal.args) };
      this.#asked.set(tab.user, [...earlier, query]);
    }
    const limit = world.schema.queries[query.name]?.limit;
    if (typeof limit === "string" && world.random.chance(0.4)) {
      const count = query.args[limit];
      const more = typeof count === "bigint" ? count + 3n : Number(count) + 3;
      query = { ...query, args: { ...query.args, [limit]: more } };
    }
    world.log?.(`${tab.name} subscribes to ${query.name} ${encode(query.args)}`);
    const stop = tab.db.query[query.name]?.(query.args).subscribe(() => {}) as () => void;
    this.#subscriptions.set(tab, [...(this.#subscriptions.get(tab) ?? []), stop]);
  }

  unsubscribe(tab: SimTab): void {
    const stop = this.#subscriptions.get(tab)?.shift();
    if (stop) this.#world.log?.(`${tab.name} ends its oldest subscription`);
    stop?.();
  }

  async write(tab: SimTab): Promise<void> {
    const world = this.#world;
    const queued = tab.db.writes.get().queued.flatMap((write) => {
      const made = world.tracker.find(write);
      return made.decision ? [] : made.json;
    });
    const call = await world.ask<Proposal | null>(
      `{"propose_write":{"user":${JSON.stringify(tab.user)},"queued":[${queued}]}}`,
    );
    if (!call) return;
    const refused = (error: unknown) => {
      if (!(error instanceof CallFailed || error instanceof InvalidArgument)) return world.threw(error);
      if (error instanceof InvalidArgument) world.counters.add(`rejected ${call.name}`);
      world.log?.(`${call.name} throws in ${tab.name}: ${error.message}`);
    };
    try {
      const result = this.#call(tab, call);
      if (result instanceof Promise) result.catch(refused);
    } catch (error) {
      refused(error);
    }
  }

  /** Retries or dismisses one of the writes that have failed. */
  retryOrDismiss({ db: { writes } }: SimTab): void {
    const { random } = this.#world;
    const write = random.pick([...writes.get().failed, ...writes.get().dead]);
    if (write) writes[random.chance(0.4) ? "retry" : "dismiss"](write.id);
  }

  /** A commit from outside: with `access`, a grant or a revocation, for `user` or else for anyone. */
  async outsideCommit(access: boolean, user?: string): Promise<void> {
    const world = this.#world;
    const words = await world.ask<string | null>(JSON.stringify({ outside_commit: { access, user } }));
    if (!words) return;
    world.counters.add(access ? "changes of access" : "SQL writes");
    world.log?.(`commit ${world.commit}: ${words}`);
  }

  #call({ db }: SimTab, { name, args }: Proposal): unknown {
    const [label] = Object.entries(this.#world.schema.patches).find(([, patch]) => patch.name === name) ?? [];
    if (label === undefined) return db.mutate[name]?.(revive(args));
    const part = (verb: string) => Object.entries(revive(args[verb] as Row));
    const changes = ["set", "inc"].flatMap((verb) => part(verb).map(([column, value]) => [column, { [verb]: value }]));
    const key = part("key");
    const table = db.table[label] as { update(key: unknown, changes: unknown): void };
    return table.update(key.length > 1 ? Object.fromEntries(key) : key[0]?.[1], Object.fromEntries(changes));
  }
}
