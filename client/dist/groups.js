// Keeps a list's entries grouped, and works only on those that have changed.
export const NONE = [];
/** An entry that has not come within this many others of its old place counts as gone, and then as new. */
const LOOKAHEAD = 64;
/** Which of a list's entries are in each group, and where they are in the list. */
export class Members {
    #place;
    #byKey = new Map();
    /** Entries under a request are placed anew each time, since their rows may have moved. */
    #undecided = new Set();
    #entries = NONE;
    #all = [];
    constructor(place) {
        this.#place = place;
    }
    of(key) {
        return [...(this.#byKey.get(key) ?? [])];
    }
    /** Returns the keys whose groups may have changed. */
    update(entries) {
        const touched = new Set();
        if (entries === this.#entries)
            return touched;
        const leave = (member) => {
            this.#undecided.delete(member);
            for (const [key] of member.placements) {
                const group = this.#byKey.get(key);
                if (group?.delete(member) && !group.size)
                    this.#byKey.delete(key);
                touched.add(key);
            }
        };
        const enter = (member) => {
            member.placements = this.#place(member.entry);
            if (member.entry.state === "pending" || member.entry.state === "failed")
                this.#undecided.add(member);
            for (const [key] of member.placements) {
                this.#byKey.set(key, (this.#byKey.get(key) ?? new Set()).add(member));
                touched.add(key);
            }
            return member;
        };
        for (const member of [...this.#undecided]) {
            leave(member);
            enter(member);
        }
        this.#all = carry(this.#entries, entries, this.#all, {
            make: (entry, at) => enter({ entry, at, placements: [] }),
            move: (member, at) => {
                member.at = at;
            },
            drop: leave,
        });
        this.#entries = entries;
        return touched;
    }
}
export class Groups {
    /** Each is in the order of the list, and is the same array until it changes. */
    byKey = new Map();
    #members;
    constructor(place) {
        this.#members = new Members(place);
    }
    /** Returns the keys whose groups have changed. */
    update(entries) {
        return [...this.#members.update(entries)].filter((key) => {
            const members = this.#members.of(key).sort((a, b) => a.at - b.at);
            const group = members.map(({ placements }) => placements.find(([own]) => own === key)?.[1]);
            if (sameItems(group, this.byKey.get(key) ?? NONE))
                return false;
            if (group.length)
                this.byKey.set(key, group);
            else
                this.byKey.delete(key);
            return true;
        });
    }
}
/** `values` has one for each entry `before`. This gives one for each entry `after`, and looks into none that stays. */
export function carry(before, after, values, { make, move, drop }) {
    const result = new Array(after.length);
    let to = 0;
    for (let from = 0; from < before.length; from++) {
        let found = to;
        const end = Math.min(after.length, to + LOOKAHEAD);
        while (found < end && after[found] !== before[from])
            found++;
        if (found === end)
            drop?.(values[from]);
        else {
            for (; to < found; to++)
                result[to] = make(after[to], to);
            if (to !== from)
                move?.(values[from], to);
            result[to++] = values[from];
        }
    }
    for (; to < after.length; to++)
        result[to] = make(after[to], to);
    return result;
}
export function sameItems(a, b) {
    return a.length === b.length && a.every((item, at) => item === b[at]);
}
