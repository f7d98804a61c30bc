import { splice } from "./protocol.js";
import { Scope } from "./scope.js";
/** One call of a live query: the scope of its own rows, then one for each step of its includes. */
export class View {
    call;
    query;
    scopes;
    #join;
    #replica;
    constructor(call, query, user, replica) {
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
    get isLoaded() {
        return this.scopes.every((scope) => scope.layout);
    }
    /** The same object until a row changes. */
    data() {
        this.#replica.predict();
        const own = this.scopes[0].list();
        const entries = this.#join?.(own) ?? own;
        return this.query.one ? (entries[0] ?? null) : entries;
    }
}
