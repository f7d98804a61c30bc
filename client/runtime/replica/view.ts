import type { Entry } from "../api/states.js";
import { splice } from "../protocol/wire.js";
import type { Call } from "../schema/call.js";
import type { Query, Row } from "../schema/schema.js";
import type { Replica } from "./replica.js";
import { Scope } from "./scope.js";

/** One call of a live query: the scope of its own rows, then one for each step of its includes. */
export class View {
  readonly call: Call;
  readonly query: IncludingQuery;
  readonly scopes: readonly [Scope, ...Scope[]];
  readonly #attach: Attach | undefined;
  readonly #replica: Replica;

  constructor(call: Call, query: IncludingQuery, user: string | null, replica: Replica) {
    const included = (query.includes?.steps ?? []).map(({ path, query }) => {
      const json = splice(call.json, JSON.stringify({ include: path }));
      return new Scope({ ...call, json }, query, user);
    });
    this.#replica = replica;
    this.call = call;
    this.query = query;
    this.scopes = [new Scope(call, query, user), ...included];
    this.#attach = query.includes?.attacher(included, replica);
  }

  get isLoaded(): boolean {
    return this.scopes.every((scope) => scope.layout);
  }

  /** The same object until a row changes. */
  data(): readonly Entry<Row>[] | Entry<Row> | null {
    this.#replica.predict();
    const own = this.scopes[0].list();
    const entries = this.#attach?.(own) ?? own;
    return this.query.one ? (entries[0] ?? null) : entries;
  }
}

export interface IncludingQuery extends Query {
  readonly includes?: Includes;
}

export interface Includes {
  /** Each is a query of its own on the stream. */
  readonly steps: readonly { readonly path: string; readonly query: Query }[];
  /** Given a scope for each step, makes the function that puts their rows on the query's entries. */
  readonly attacher: (scopes: readonly Scope[], replica: Replica) => Attach;
}

export type Attach = (entries: readonly Entry<Row>[]) => readonly Entry<Row>[];
