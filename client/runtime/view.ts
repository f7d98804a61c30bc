import type { Call } from "./call.js";
import { splice } from "./protocol.js";
import type { Replica } from "./replica.js";
import type { Join, Query, Row } from "./schema.js";
import { Scope } from "./scope.js";
import type { Entry } from "./states.js";

/** One call of a live query: the scope of its own rows, then one for each step of its includes. */
export class View {
  readonly call: Call;
  readonly query: Query;
  readonly scopes: readonly [Scope, ...Scope[]];
  readonly #join: Join | undefined;
  readonly #replica: Replica;

  constructor(call: Call, query: Query, user: string | null, replica: Replica) {
    const included = (query.includes?.steps ?? []).map(({ path, query }) => {
      const json = splice(call.json, JSON.stringify({ include: path }));
      return new Scope({ ...call, json }, query, user);
    });
    this.#replica = replica;
    this.call = call;
    this.query = query;
    this.scopes = [new Scope(call, query, user), ...included];
    this.#join = query.includes?.joiner(included, replica);
  }

  get isLoaded(): boolean {
    return this.scopes.every((scope) => scope.layout);
  }

  /** The same object until a row changes. */
  data(): readonly Entry<Row>[] | Entry<Row> | null {
    this.#replica.predict();
    const own = this.scopes[0].list();
    const entries = this.#join?.(own) ?? own;
    return this.query.one ? (entries[0] ?? null) : entries;
  }
}
