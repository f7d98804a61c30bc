import { decoder } from "./decoder.js";
import { bucketOf } from "./digest.js";
import { advance, toEntry, unchanged } from "./prediction.js";
import { orderOf, patch } from "./sorted.js";
import { identical } from "./type.js";
/** The rows of one query with one set of arguments: those confirmed, the predictions over them, and their order. */
export class Scope {
    call;
    query;
    rows = new Map();
    #selects;
    #order;
    #overlay = new Map();
    #decoder;
    /** Rows that this commit has cleared, kept so that those it sends again keep their identity. */
    #cleared = new Map();
    #list;
    /** What `#list` shows for each row that has changed since it was made. */
    #outdated = new Map();
    constructor(call, query, user) {
        this.call = call;
        this.query = query;
        this.#order = orderOf(query);
        const inputs = { args: call.args, user };
        this.#selects = (row) => row !== undefined && query.where(row, inputs) === true;
    }
    /** There is none until the first rows have arrived. */
    get layout() {
        return this.#decoder?.layout;
    }
    /** Folds the events of one commit, and returns the rows that changed, unless any may have. */
    fold(events) {
        const changed = events.some((event) => "tag" in event) ? undefined : [];
        for (const event of events) {
            if ("tag" in event)
                this.#rescope(event);
            else {
                const { idOfKey } = this.#decoder;
                for (const id of event.remove?.map(idOfKey) ?? []) {
                    this.#clear(id);
                    changed?.push(id);
                }
                for (const cells of event.put ?? []) {
                    const id = this.#put(cells);
                    changed?.push(id);
                }
            }
        }
        this.#cleared.clear();
        return changed;
    }
    /** Shows row `id` as `effects` leave it. Without a row of its own, the scope starts from `elsewhere`. */
    predict(id, elsewhere, effects) {
        const own = this.rows.get(id)?.entry.value;
        if (effects.length)
            this.#show(id, unchanged(own ?? elsewhere, own !== undefined), effects);
        else if (this.#overlay.has(id)) {
            this.#outdate(id);
            this.#overlay.delete(id);
        }
    }
    /** Puts one more effect on a row that `predict` has shown, at a cost that the length of the queue does not raise. */
    extend(id, effect) {
        const prediction = this.#overlay.get(id)?.prediction;
        if (prediction)
            this.#show(id, prediction, [effect]);
        return prediction !== undefined;
    }
    /** Marks a row whose write has settled, by whether `differs` finds it other than predicted. */
    judge(id, differs) {
        const confirmed = this.rows.get(id);
        if (!confirmed)
            return;
        const { value } = confirmed.entry;
        const from = differs(value);
        const predicted = this.#overlay.get(id)?.entry?.value;
        this.#outdate(id);
        confirmed.entry = from
            ? { state: "corrected", value, from }
            : { state: "confirmed", value: predicted && identical(predicted, value) ? predicted : value };
    }
    /** The same array until a row changes. */
    list() {
        if (!this.#list) {
            const entries = [];
            this.rows.forEach(({ entry }, id) => {
                if (!this.#overlay.has(id))
                    entries.push(entry);
            });
            for (const { entry } of this.#overlay.values())
                if (entry)
                    entries.push(entry);
            this.#list = entries.sort(this.#order);
        }
        else if (this.#outdated.size) {
            const edits = [];
            this.#outdated.forEach((before, id) => {
                const after = this.#shown(id);
                if (after !== before)
                    edits.push([before, after]);
            });
            this.#outdated.clear();
            if (edits.length)
                this.#list = patch(this.#list, edits, this.#order);
        }
        return this.#list;
    }
    #rescope({ tag, columns, key, buckets, clear }) {
        const previous = this.layout;
        this.#decoder = decoder(this.query.table, { tag, columns, key });
        const dropped = new Set(clear);
        for (const [id, { cells }] of clear.length ? this.rows : []) {
            if (dropped.size === buckets || dropped.has(bucketOf(cells, previous?.key ?? key, buckets)))
                this.#clear(id);
        }
        if (identical(previous?.columns, columns))
            return;
        // A bucket can hash the same although its cells now belong to other columns.
        const kept = [...this.rows];
        for (const [id] of kept)
            this.#clear(id);
        for (const [, { cells }] of kept)
            this.#put(cells);
    }
    #clear(id) {
        const confirmed = this.rows.get(id);
        if (!confirmed)
            return;
        this.#outdate(id);
        this.rows.delete(id);
        this.#cleared.set(id, confirmed);
    }
    #put(cells) {
        const { row, id: identify } = this.#decoder;
        const value = row(cells);
        const id = identify(value);
        const old = (this.rows.get(id) ?? this.#cleared.get(id))?.entry;
        this.#outdate(id);
        this.rows.set(id, { cells, entry: old && identical(old.value, value) ? old : { state: "confirmed", value } });
        return id;
    }
    #show(id, start, effects) {
        const prediction = effects.reduce((before, effect) => advance(before, effect, this.#selects), start);
        const old = this.#shown(id);
        let entry = toEntry(prediction, this.#selects);
        if (old && entry && identical(old.value, entry.value))
            entry = identical(old, entry) ? old : { ...entry, value: old.value };
        this.#outdate(id);
        this.#overlay.set(id, { prediction, entry });
    }
    #shown(id) {
        return (this.#overlay.get(id) ?? this.rows.get(id))?.entry;
    }
    #outdate(id) {
        if (this.#list && !this.#outdated.has(id))
            this.#outdated.set(id, this.#shown(id));
    }
}
