/** Web Locks that are given up together. The browser does that for a tab that closes or crashes. */
export class Locks {
    #ended = new AbortController();
    #releases = [];
    #requests = [];
    /** Gives the function that releases the lock, or nothing if another tab has it. */
    take(name) {
        return this.#request(name, { ifAvailable: true });
    }
    /** Gives the function that releases the lock once it is free, or nothing if `close` comes first. */
    waitFor(name) {
        return this.#request(name, { signal: this.#ended.signal });
    }
    async close() {
        this.#ended.abort();
        for (const release of this.#releases)
            release();
        await Promise.all(this.#requests);
    }
    #request(name, options) {
        return new Promise((granted) => {
            const hold = (lock) => lock &&
                !this.#ended.signal.aborted &&
                new Promise((release) => {
                    this.#releases.push(release);
                    granted(release);
                });
            const refused = () => granted(undefined);
            this.#requests.push(navigator.locks.request(name, options, hold).then(refused, refused));
        });
    }
}
