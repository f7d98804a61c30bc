import { Replica } from "./replica.js";
import { confirmedCells, } from "./storage.js";
import { View } from "./view.js";
/** The queries that a user's client holds, all at one cursor, and their copy in the store. */
export class Holdings {
    replica = new Replica();
    /** By the JSON of the call, as the views are. */
    refused = new Map();
    head;
    #schema;
    #link;
    #store;
    #views = new Map();
    #scopes = new Map();
    constructor(schema, link, store) {
        this.#schema = schema;
        this.#link = link;
        this.#store = store;
        const saved = store.takeReplica();
        if (saved)
            this.#restore(saved);
    }
    views() {
        return [...this.#views.values()];
    }
    scopes() {
        return [...this.#scopes.keys()];
    }
    want(call) {
        if (!this.#views.has(call.json))
            this.#hold(this.#newView(call));
    }
    /** Returns whether the query was held. */
    release({ json }) {
        const view = this.#views.get(json);
        this.refused.delete(json);
        if (!view)
            return false;
        this.#drop(view);
        this.#save(new Map());
        return true;
    }
    refuse(scope, failure) {
        const view = this.#scopes.get(scope);
        if (!view)
            return;
        this.release(view.call);
        this.refused.set(view.call.json, failure);
    }
    /** Holds the queries that the leading tab does. */
    mirror({ views, refused }) {
        const loaded = new Map(views.map(([{ json }, isLoaded]) => [json, isLoaded]));
        for (const { call, isLoaded } of this.views()) {
            if (!loaded.has(call.json) || (isLoaded && !loaded.get(call.json)))
                this.release(call);
        }
        for (const [call] of views)
            this.want(call);
        this.refused = new Map(refused);
    }
    result({ json }, connection) {
        const view = this.#views.get(json);
        if (!view?.isLoaded) {
            const failure = this.refused.get(json) ?? (connection.state === "lost" && connection.failure);
            return failure ? { state: "failure", failure } : { state: "loading" };
        }
        const data = view.data();
        const as_of = this.head?.asOf ?? 0;
        switch (connection.state) {
            case "live":
                return { state: "success", data, as_of };
            case "catching_up":
                return { state: "refreshing", data };
            case "lost":
                return { state: "stale", data, as_of, failure: connection.failure };
        }
    }
    /** Folds one commit, and returns the changes that were to scopes still held. */
    fold(changes, head, applied, refused) {
        const wanted = new Map([...changes].filter(([scope]) => this.#scopes.has(scope)));
        const { changed, unreadable } = this.replica.fold(wanted, applied, refused);
        this.head = head;
        this.#save(changed);
        for (const [scope, message] of unreadable)
            this.refuse(scope, { code: "schema_changed", message });
        return wanted;
    }
    #newView(call) {
        return new View(call, this.#schema.queries[call.name], this.#link.user, this.replica);
    }
    #hold(view) {
        this.#views.set(view.call.json, view);
        for (const scope of view.scopes)
            this.#scopes.set(scope, view);
    }
    #drop({ call, scopes }) {
        this.#views.delete(call.json);
        for (const scope of scopes) {
            this.#scopes.delete(scope);
            this.replica.drop(scope);
        }
    }
    #save(changed) {
        if (!this.head)
            return;
        this.#store.saveReplica({ ...this.head, scopes: this.scopes() }, changed).catch(this.#link.host.report);
    }
    #restore({ scopes, ...head }) {
        const left = new Map(scopes.map((stored) => [stored.call.json, stored]));
        // A query's own scope is saved before those of its includes, which it takes from `left`.
        for (const { call } of left.values()) {
            if (!Object.hasOwn(this.#schema.queries, call.name))
                continue;
            const view = this.#newView(call);
            const changes = new Map();
            for (const scope of view.scopes) {
                const stored = left.get(scope.call.json);
                left.delete(scope.call.json);
                if (stored?.layout)
                    changes.set(scope, asEvents(stored));
            }
            if (this.replica.fold(changes).changed.size === view.scopes.length)
                this.#hold(view);
            else
                this.#drop(view);
        }
        this.head = head;
    }
}
/** The events that replace a scope's rows with these. */
export function asEvents(scope) {
    if (!scope.layout)
        return [];
    return [
        { ...scope.layout, query: 0, buckets: 1, clear: [0] },
        { query: 0, put: confirmedCells(scope) },
    ];
}
