import type { Entry } from "../api/states.js";
import { splice } from "../protocol/wire.js";
import type { Call } from "../schema/call.js";
import type { Inputs, Query, Row } from "../schema/schema.js";
import type { Intent } from "./prediction.js";
import type { Replica } from "./replica.js";
import { Scope } from "./scope.js";

/** What a query has to show. */
export interface Answer {
  readonly data: ReturnType<View["data"]>;
  readonly partial: boolean;
  /** It is, if the stream is. */
  readonly isCurrent: boolean;
}

/** One call of a live query: the scope of its own rows, then one for each step of its includes. */
export class View {
  readonly query: IncludingQuery;
  readonly scopes: readonly [Scope, ...Scope[]];
  protected readonly replica: Replica;
  readonly #attach: Attach | undefined;

  constructor(call: Call, query: IncludingQuery, inputs: Inputs, replica: Replica) {
    const scope = (json: string, query: IncludingQuery) =>
      new (query.Scope ?? Scope)({ ...call, json }, query, inputs, replica);
    const included = (query.includes?.steps ?? []).map(({ path, query }) => scope(along(call.json, path), query));
    this.replica = replica;
    this.query = query;
    this.scopes = [scope(call.json, query), ...included];
    this.#attach = query.includes?.attacher(this.scopes, replica);
  }

  get call(): Call {
    return this.scopes[0].call;
  }

  get isLoaded(): boolean {
    return this.scopes.every((scope) => scope.layout);
  }

  /** The same object until a row changes. */
  data(call: Call): readonly Entry<Row>[] | Entry<Row> | null {
    this.replica.predict();
    const entries = this.entries(call);
    return this.query.one ? (entries[0] ?? null) : entries;
  }

  answer(call: Call): Answer | undefined {
    if (!this.isLoaded) return undefined;
    const [data, partial] = [this.data(call), !!this.lacksRows?.(call)];
    return { data, partial, isCurrent: !partial && !this.isShort?.(call) && !this.isBehind?.() };
  }

  /** Does ahead of time what a long list would make slow later. */
  prepare(): void {
    this.scopes[0].prepare();
  }

  /** Told before the commit that settles these writes is folded. */
  settle?(applied: readonly Intent[]): void;

  // A view that serves calls with different limits has the next three.

  /** Asks for as many rows as the greatest of its own among `calls`. Returns whether there is one. */
  fit?(calls: readonly Call[]): boolean;
  /** Those of `calls` that a refusal of the view is meant for. */
  culprits?(calls: readonly Call[]): Call[];
  /** Whether the call's limit is greater than that of the rows so far. */
  isShort?(call: Call): boolean;

  /** Whether a window lacks rows, for its limit or to fill the gap that writes leave. */
  lacksRows?(call: Call): boolean;
  /** Whether the result of a rerun may lack a commit. */
  isBehind?(): boolean;

  protected entries(_call: Call): readonly Entry<Row>[] {
    const own = this.scopes[0].list();
    return this.#attach?.(own) ?? own;
  }
}

/** The JSON of a call, for the rows along one of its paths. */
export function along(call: string, path: string): string {
  return splice(call, JSON.stringify({ include: path }));
}

export type ScopeClass = new (call: Call, query: Query, inputs: Inputs, replica: Replica) => Scope;

/** A definition brings the code of its strategy, as classes that extend the plain ones. */
export interface IncludingQuery extends Query {
  readonly includes?: Includes;
  readonly Scope?: ScopeClass;
  readonly View?: typeof View;
  /** The call of the view that serves this call, and all that differ from it only in their limits. */
  readonly shared?: (call: Call) => Call;
}

export interface Includes {
  /** Each is a query of its own on the stream. */
  readonly steps: readonly { readonly path: string; readonly query: Query }[];
  /** Given the query's scope and one for each step, makes the function that puts their rows on the query's entries. */
  readonly attacher: (scopes: readonly Scope[], replica: Replica) => Attach;
}

export type Attach = (entries: readonly Entry<Row>[]) => readonly Entry<Row>[];
