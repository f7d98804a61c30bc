import { toSaved } from "./queue.js";
/** A follower's own writes. It stores them itself, so they are safe whatever becomes of the leader. */
export class Submissions {
    /** Those that have not ended, by key. */
    open = new Map();
    unstored = new Map();
    #tabs;
    #owner;
    #work;
    #paused = false;
    /** The leader's ids are positive, and replace these. */
    #lastId = 0;
    constructor(tabs, { own, unstored, flushed }, owner) {
        this.#tabs = tabs;
        this.#owner = owner;
        const dropStored = () => {
            const left = unstored();
            for (const { key } of own)
                if (!left.has(key))
                    this.unstored.delete(key);
        };
        // A save that was under way when this tab was deposed may have landed, and must not be submitted too.
        this.#work = flushed.then(dropStored);
        for (const write of own)
            this.add(write);
        dropStored();
    }
    add(draft) {
        const write = { ...draft, id: --this.#lastId };
        this.open.set(write.key, write);
        this.unstored.set(write.key, write);
        this.#submit();
        return write;
    }
    /** Resolves once each write is either on disk or will stay off it until `resume`. */
    pause() {
        this.#paused = true;
        return this.#work;
    }
    /** Resolves once all are submitted. */
    resume() {
        this.#paused = false;
        return this.#submit();
    }
    #submit() {
        this.#work = this.#work.then(async () => {
            if (this.#paused || !this.unstored.size)
                return;
            const writes = [...this.unstored.values()];
            const saved = writes.map((write) => ({ ...toSaved(write), key: write.key, perishable: write.perishable }));
            const problem = await this.#tabs.submit(saved).catch(String);
            for (const { key } of writes)
                this.unstored.delete(key);
            if (problem === undefined)
                return this.#owner.stored();
            for (const { key } of writes)
                this.open.delete(key);
            this.#owner.unstorable(writes, problem);
        });
        return this.#work;
    }
}
