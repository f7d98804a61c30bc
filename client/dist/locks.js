/** Web Locks that are given up together. The browser does that for a tab that closes or crashes. */
export class Locks {
    #ended = new AbortController();
    #requests = new Set();
    /** Gives the function that releases the lock, or nothing if another tab has it. */
    take(name) {
        return this.request(name, { ifAvailable: true });
    }
    /** Gives the function that releases the lock once it is free, or nothing if `close` comes first. */
    waitFor(name) {
        return this.request(name, {});
    }
    /** `stolen` is called if another tab takes the lock by force. */
    request(name, options, stolen) {
        const ended = this.#ended.signal;
        if (ended.aborted)
            return Promise.resolve(undefined);
        const waits = !options.ifAvailable && !options.steal;
        const signal = waits ? AbortSignal.any([ended, options.signal ?? ended]) : undefined;
        return new Promise((granted) => {
            let release;
            const hold = (lock) => lock &&
                !ended.aborted &&
                new Promise((resolve) => {
                    release = () => resolve();
                    ended.addEventListener("abort", release);
                    granted(release);
                });
            const request = navigator.locks
                .request(name, { ...options, signal }, hold)
                .catch(() => release && stolen?.())
                .finally(() => {
                if (release)
                    ended.removeEventListener("abort", release);
                this.#requests.delete(request);
                granted(undefined);
            });
            this.#requests.add(request);
        });
    }
    /** How many tabs have a share of this lock. */
    async holders(name) {
        const { held = [] } = await navigator.locks.query();
        return held.filter((lock) => lock.name === name).length;
    }
    async close() {
        this.#ended.abort();
        await Promise.all(this.#requests);
    }
}
