/** Counts of what was exercised, by name. */
export class Tally {
    #counts = new Map();
    add(name, count = 1) {
        this.#counts.set(name, this.get(name) + count);
    }
    get(name) {
        return this.#counts.get(name) ?? 0;
    }
    /** The counts whose names are `group`, a space and something more, sorted by that. */
    within(group) {
        const found = [...this.#counts].filter(([name]) => name.startsWith(`${group} `));
        return found.map(([name, count]) => [name.slice(group.length + 1), count]).sort();
    }
}
