import { describe } from "./queue.js";
/** Writes made before the token has said whose they are, and their store is open. */
export class Drafts {
    #replica;
    #deadLetter;
    #shown = new Map();
    #list;
    constructor(replica, deadLetter) {
        this.#replica = replica;
        this.#deadLetter = deadLetter;
    }
    add(draft, ops) {
        const intent = { kind: draft.kind, ops };
        this.#shown.set(draft, intent);
        this.#replica().add(intent);
        this.#list = undefined;
    }
    take() {
        const drafts = [...this.#shown.keys()];
        this.#shown.clear();
        this.#list = undefined;
        return drafts;
    }
    /** Ends the drafts that `ends` picks. */
    abandon(failure, ends) {
        const gone = [];
        for (const [at, [draft, intent]] of [...this.#shown].entries()) {
            if (!ends(draft))
                continue;
            this.#shown.delete(draft);
            gone.push(intent);
            if (draft.waiter)
                draft.waiter(failure);
            else
                this.#deadLetter({ ...describe({ ...draft, id: at + 1 }), failure });
        }
        this.#replica().revise(gone);
        this.#list = undefined;
    }
    list() {
        this.#list ??= {
            queued: Array.from(this.#shown.keys(), (draft, at) => describe({ ...draft, id: at + 1 })),
            failed: [],
            dead: [],
        };
        return this.#list;
    }
}
