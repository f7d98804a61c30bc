import { expectation } from "./prediction.js";
/**
 * Every scope that has rows, under the writes that touch them. All the scopes are at one cursor, so a row that a
 * write moves into one of them can be taken from any other.
 */
export class Replica {
    #tables = new Map();
    /** Shows a new write. */
    add(intent) {
        for (const op of intent.ops) {
            const state = this.#state(op.table);
            const effect = { intent, op };
            const effects = state.effects.get(op.id) ?? [];
            effects.push(effect);
            state.effects.set(op.id, effects);
            for (const scope of state.scopes) {
                if (!scope.extend(op.id, effect))
                    scope.predict(op.id, confirmedRow(state, op.id), effects);
            }
        }
    }
    /** Stops showing `gone`, and shows `failed` as they now are. */
    revise(gone, failed = []) {
        this.#withdraw(gone, failed);
        this.#predictOutdated();
    }
    /** Folds one commit, which holds the effects of `applied` and none of `refused`. */
    fold(changes, applied = [], refused = []) {
        const settled = new Set(applied);
        const verdicts = [];
        this.#eachRow(applied, (state, id, effects) => {
            const own = effects.filter(({ intent }) => settled.has(intent));
            const differs = expectation(confirmedRow(state, id), own);
            verdicts.push(() => {
                for (const scope of state.scopes)
                    scope.judge(id, differs);
            });
        });
        const folded = { changed: new Map(), unreadable: new Map() };
        for (const [scope, events] of changes) {
            try {
                folded.changed.set(scope, scope.fold(events));
                this.#state(scope.query.table).scopes.add(scope);
            }
            catch (error) {
                folded.unreadable.set(scope, error.message);
                this.#state(scope.query.table).scopes.delete(scope);
                this.#outdate(scope);
            }
        }
        for (const verdict of verdicts)
            verdict();
        this.#withdraw(applied, refused);
        for (const [scope, ids] of folded.changed)
            this.#outdate(scope, ids);
        this.#predictOutdated();
        return folded;
    }
    drop(scope) {
        if (this.#state(scope.query.table).scopes.delete(scope))
            this.#outdate(scope);
        this.#predictOutdated();
    }
    #withdraw(gone, failed) {
        const dropped = new Set(gone);
        this.#eachRow([...gone, ...failed], (state, id, effects) => {
            const left = effects.filter(({ intent }) => !dropped.has(intent));
            if (left.length)
                state.effects.set(id, left);
            else
                state.effects.delete(id);
            state.outdated.add(id);
        });
    }
    #outdate({ query }, ids) {
        const { effects, outdated } = this.#state(query.table);
        if (effects.size)
            for (const id of ids ?? effects.keys())
                if (effects.has(id))
                    outdated.add(id);
    }
    #predictOutdated() {
        for (const state of this.#tables.values()) {
            for (const id of state.outdated) {
                const row = confirmedRow(state, id);
                for (const scope of state.scopes)
                    scope.predict(id, row, state.effects.get(id) ?? []);
            }
            state.outdated.clear();
        }
    }
    /** Visits each row that `intents` touch, once. */
    #eachRow(intents, visit) {
        const rows = new Map();
        for (const { table, id } of intents.flatMap((intent) => intent.ops)) {
            const state = this.#state(table);
            const effects = state.effects.get(id);
            if (effects)
                rows.set(effects, () => visit(state, id, effects));
        }
        for (const run of rows.values())
            run();
    }
    #state(table) {
        const state = this.#tables.get(table) ?? { scopes: new Set(), effects: new Map(), outdated: new Set() };
        this.#tables.set(table, state);
        return state;
    }
}
function confirmedRow({ scopes }, id) {
    for (const scope of scopes) {
        const row = scope.confirmed(id);
        if (row)
            return row;
    }
    return undefined;
}
