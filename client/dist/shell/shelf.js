const FORMAT = 1;
const MOST_PAGES = 32;
const MOST_ROUTES = 256;
/** The stored shells of one scope. Files are kept by their digest, so one write of the index replaces a whole shell. */
export class Shelf {
    #name;
    #indexUrl;
    #isOpen;
    constructor(scope, isOpen) {
        this.#name = `ship-shell ${FORMAT} ${scope}`;
        this.#indexUrl = `${scope}?ship-index`;
        this.#isOpen = isOpen;
    }
    async index() {
        return (await this.#match(this.#indexUrl))?.json() ?? { shells: [], routes: [], pins: {} };
    }
    async file({ files }, url) {
        return files[url] ? this.#match(keyOf(url, files[url])) : undefined;
    }
    pin(client, shell) {
        return this.#edit((index) => {
            index.pins[client] = shell;
        });
    }
    /**
     * Makes `shell` that of its page and of `client`, and with a `route`, the fallback. `downloads` has those of its
     * files that may not be stored yet.
     */
    put(client, shell, downloads, route) {
        return this.#edit(async (index, cache) => {
            const held = new Set((await cache.keys()).map(({ url }) => url));
            const lacking = Object.entries(shell.files).filter(([url, digest]) => !held.has(keyOf(url, digest)));
            for (const [url, digest] of lacking) {
                const response = downloads.get(url);
                if (!response)
                    throw new Error(`${url} is no longer stored`);
                await cache.put(keyOf(url, digest), response);
            }
            if (route)
                index.routes = [...index.routes.filter((other) => other !== route), route].slice(-MOST_ROUTES);
            if (route)
                index.fallback = shell.page;
            else if (index.fallback === shell.page)
                index.fallback = undefined;
            index.shells = [...index.shells.filter(({ page }) => page !== shell.page), shell].slice(-MOST_PAGES);
            for (const other of Object.keys(index.pins))
                if (!(await this.#isOpen(other)))
                    delete index.pins[other];
            index.pins[client] = shell;
            const needed = [...index.shells, ...Object.values(index.pins)].flatMap(({ files }) => Object.entries(files));
            for (const key of [this.#indexUrl, ...needed.map(([url, digest]) => keyOf(url, digest))])
                held.delete(key);
            return held;
        });
    }
    /** `change` may give the keys that the new index no longer needs. */
    async #edit(change) {
        await navigator.locks.request(this.#name, async () => {
            const [index, cache] = await Promise.all([this.index(), caches.open(this.#name)]);
            const unused = (await change(index, cache)) ?? [];
            await cache.put(this.#indexUrl, Response.json(index));
            await Promise.all(Array.from(unused, (key) => cache.delete(key, { ignoreVary: true })));
        });
    }
    #match(key) {
        return caches.match(key, { cacheName: this.#name, ignoreVary: true });
    }
}
/** A page is stored without its query, which may hold a secret. */
export function pageOf(url) {
    return url.replace(/[?#].*/s, "");
}
export function routeOf(url) {
    return digestOf(new Response(pageOf(url)));
}
export async function digestOf(response) {
    const hash = await crypto.subtle.digest("SHA-256", await response.clone().arrayBuffer());
    return Array.from(new Uint32Array(hash), (word) => word.toString(36)).join("-");
}
function keyOf(url, digest) {
    return `${url}${url.includes("?") ? "&" : "?"}ship-digest=${digest}`;
}
