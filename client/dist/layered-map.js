/** A map that never changes. Its next version shares most of it, so an edit costs the square root of its size. */
export class LayeredMap {
    #base = new Map();
    /** What differs from the base. With no value, the key is gone. */
    #edits = new Map();
    #size = 0;
    get size() {
        return this.#size;
    }
    with(edits) {
        const next = new LayeredMap();
        [next.#base, next.#edits, next.#size] = [this.#base, new Map(this.#edits), this.#size];
        for (const [key, value] of edits) {
            next.#size += Number(value !== undefined) - Number(this.has(key));
            next.#edits.set(key, value);
        }
        if (next.#edits.size ** 2 > next.#size)
            next.#flat();
        return next;
    }
    get(key) {
        return (this.#edits.has(key) ? this.#edits : this.#base).get(key);
    }
    has(key) {
        return this.get(key) !== undefined;
    }
    keys() {
        return this.#flat().keys();
    }
    values() {
        return this.#flat().values();
    }
    entries() {
        return this.#flat().entries();
    }
    [Symbol.iterator]() {
        return this.entries();
    }
    forEach(visit, self) {
        for (const [key, value] of this)
            visit.call(self, value, key, this);
    }
    #flat() {
        if (!this.#edits.size)
            return this.#base;
        const all = new Map(this.#base);
        for (const [key, value] of this.#edits) {
            if (value === undefined)
                all.delete(key);
            else
                all.set(key, value);
        }
        [this.#base, this.#edits] = [all, new Map()];
        return all;
    }
}
