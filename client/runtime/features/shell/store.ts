/** A page and its files as they were at one time: the digest of each, by its URL. It is never changed, only replaced. */
export interface Shell {
  readonly page: string;
  readonly files: Readonly<Record<string, string>>;
  /** A tab has fallen back on it, with no word from the server on whether it is current. */
  readonly mayBeOld?: true;
}

export interface Index {
  /** One for each page, the newest last. */
  shells: Shell[];
  /** The page that opens at an address that has no shell. */
  fallback?: string;
  /** The addresses that are known to show that page's app, as digests, since a path may be private. */
  routes: string[];
  /** By client id, the shell that a tab runs, and so takes the rest of its files from. */
  pins: Record<string, Shell>;
  /** The server's last sign of life came late. */
  isSlow?: boolean;
}

const FORMAT = 1;
const MOST_PAGES = 32;
const MOST_ROUTES = 256;

/** The stored shells of one scope. Files are kept by their digest, so one write of the index replaces a whole shell. */
export class ShellStore {
  readonly #name: string;
  readonly #indexUrl: string;
  readonly #isOpen: (client: string) => Promise<unknown>;

  constructor(scope: string, isOpen: (client: string) => Promise<unknown>) {
    this.#name = `ship-shell ${FORMAT} ${scope}`;
    this.#indexUrl = `${scope}?ship-index`;
    this.#isOpen = isOpen;
  }

  async index(): Promise<Index> {
    return (await this.#match(this.#indexUrl))?.json() ?? { shells: [], routes: [], pins: {} };
  }

  async file({ files }: Shell, url: string): Promise<Response | undefined> {
    return files[url] ? this.#match(keyOf(url, files[url])) : undefined;
  }

  pin(client: string, shell: Shell): Promise<void> {
    return this.#edit((index) => {
      index.pins[client] = shell;
    });
  }

  noteSpeed(isSlow: boolean): Promise<void> {
    return this.#edit((index) => {
      index.isSlow = isSlow;
    });
  }

  /**
   * Makes `shell` that of its page and of `client`, and with a `route`, the fallback. `downloads` has those of its
   * files that may not be stored yet.
   */
  put(client: string, shell: Shell, downloads: ReadonlyMap<string, Response>, route?: string): Promise<void> {
    return this.#edit(async (index, cache) => {
      const held = new Set((await cache.keys()).map(({ url }) => url));
      const lacking = Object.entries(shell.files).filter(([url, digest]) => !held.has(keyOf(url, digest)));
      for (const [url, digest] of lacking) {
        const response = downloads.get(url);
        if (!response) throw new Error(`${url} is no longer stored`);
        await cache.put(keyOf(url, digest), response);
      }
      if (route) index.routes = [...index.routes.filter((other) => other !== route), route].slice(-MOST_ROUTES);
      if (route) index.fallback = shell.page;
      else if (index.fallback === shell.page) index.fallback = undefined;
      index.shells = [...index.shells.filter(({ page }) => page !== shell.page), shell].slice(-MOST_PAGES);
      for (const other of Object.keys(index.pins)) if (!(await this.#isOpen(other))) delete index.pins[other];
      index.pins[client] = shell;
      const needed = [...index.shells, ...Object.values(index.pins)].flatMap(({ files }) => Object.entries(files));
      for (const key of [this.#indexUrl, ...needed.map(([url, digest]) => keyOf(url, digest))]) held.delete(key);
      return held;
    });
  }

  /** `change` may give the keys that the new index no longer needs. */
  async #edit(change: (index: Index, cache: Cache) => Promise<Iterable<string>> | undefined): Promise<void> {
    await navigator.locks.request(this.#name, async () => {
      const [index, cache] = await Promise.all([this.index(), caches.open(this.#name)]);
      const unused = (await change(index, cache)) ?? [];
      await cache.put(this.#indexUrl, Response.json(index));
      await Promise.all(Array.from(unused, (key) => cache.delete(key, { ignoreVary: true })));
    });
  }

  #match(key: string): Promise<Response | undefined> {
    return caches.match(key, { cacheName: this.#name, ignoreVary: true });
  }
}

/** A page is stored without its query, which may hold a secret. */
export function pageOf(url: string): string {
  return url.replace(/[?#].*/s, "");
}

export function routeOf(url: string): Promise<string> {
  return digestOf(new Response(pageOf(url)));
}

export async function digestOf(response: Response): Promise<string> {
  const hash = await crypto.subtle.digest("SHA-256", await response.clone().arrayBuffer());
  return Array.from(new Uint32Array(hash), (word) => word.toString(36)).join("-");
}

function keyOf(url: string, digest: string): string {
  return `${url}${url.includes("?") ? "&" : "?"}ship-digest=${digest}`;
}
