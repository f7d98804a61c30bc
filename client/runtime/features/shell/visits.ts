import { isHtml, isReplaced, isShareable } from "./download.js";
import { digestOf, type Index, pageOf, routeOf, type Shell, type ShellStore } from "./store.js";

/** How long a request may take before the stored shell answers it. Who reloads wants the new version, and will wait. */
const PATIENCE_MS = { visit: 3000, reload: 15_000, unknown: 300_000 };
/** If the server has not even answered for the worker's own file by then, the connection counts as dead. */
const SIGN_OF_LIFE_MS = 1000;
const MOST_VISITS = 64;

/** One tab's load of one page. */
export interface Visit {
  /** The digest of each file that the network has given it. */
  readonly received: Map<string, string>;
  readonly patienceMs: number;
  /** The shell that it can fall back on, for as long as all that it has received is the same as in that. */
  spare?: Shell | undefined;
  /** Once it has taken a file from a shell, it takes all that the shell has. */
  pinned?: Shell | undefined;
  /** Whether a deploy has replaced the shell that it fell back on, so that it must get no more code. */
  isOld?: Promise<boolean>;
}

/** Answers tabs from the network or from the store, and never from two versions of the app. */
export class Visits {
  readonly #store: ShellStore;
  readonly #visits = new Map<string, Promise<Visit>>();

  constructor(store: ShellStore) {
    this.#store = store;
  }

  /** A worker is stopped when it is idle, and then knows only the tabs that are pinned. */
  of(client: string): Promise<Visit> {
    return this.#visits.get(client) ?? this.#start(client, async ({ pins }) => ({ pinned: pins[client] }));
  }

  async navigate(client: string, request: Request): Promise<Response> {
    let dead: Promise<undefined> | undefined;
    const visit = await this.#start(client, async ({ shells, fallback, routes, isSlow }) => {
      const own = shells.find(({ page }) => page === pageOf(request.url));
      const isReload = /^(no-cache|reload)$/.test(request.cache);
      // A slow address that never showed the app may be a download, or a sign-in.
      const isApp = own || routes.includes(await routeOf(request.url));
      const patienceMs = PATIENCE_MS[isApp ? (isReload ? "reload" : "visit") : "unknown"];
      const spare = own ?? shells.find(({ page }) => page === fallback);
      dead = isApp && spare ? this.#probe(isSlow) : undefined;
      return { spare, patienceMs };
    });
    return this.#race(client, visit, request, visit.spare?.page ?? pageOf(request.url), dead);
  }

  async load(client: string, request: Request): Promise<Response> {
    const visit = await this.of(client);
    const { pinned } = visit;
    const url = request.url.replace(/#.*/s, "");
    const stored = pinned && (await this.#store.file(pinned, url));
    if (stored) return stored;
    if (pinned?.mayBeOld && request.destination === "script" && url.startsWith(`${location.origin}/`)) {
      visit.isOld ??= isReplaced(pinned);
      visit.isOld.catch(() => delete visit.isOld);
      if (await visit.isOld) return Response.error();
    }
    return this.#race(client, visit, request, url);
  }

  /** Resolves only if the connection seems dead. One that proves to be merely slow is waited for the next time. */
  #probe(wasSlow: boolean | undefined): Promise<undefined> {
    const signal = AbortSignal.timeout(PATIENCE_MS.reload);
    return new Promise((resolve) => {
      let isLate = false;
      const timer = setTimeout(() => {
        isLate = true;
        if (!wasSlow) resolve(undefined);
      }, SIGN_OF_LIFE_MS);
      const note = (isSlow: boolean) => {
        clearTimeout(timer);
        if (isSlow !== !!wasSlow) this.#store.noteSpeed(isSlow).catch(() => {});
      };
      fetch(location.href, { method: "HEAD", cache: "no-store", signal }).then(
        () => note(isLate),
        () => note(false),
      );
    });
  }

  #start(client: string, recall: (index: Index) => Promise<Partial<Visit>>): Promise<Visit> {
    // Storage that cannot be read must not take the site down with it.
    const known = this.#store.index().then(recall, () => ({}));
    const visit = known.then((known) => ({ received: new Map(), patienceMs: PATIENCE_MS.visit, ...known }));
    this.#visits.set(client, visit);
    if (this.#visits.size > MOST_VISITS) this.#visits.delete(this.#visits.keys().next().value as string);
    return visit;
  }

  /** The network's answer, unless that fails or stalls and the shell that the tab has had so far has one. */
  async #race(
    client: string,
    visit: Visit,
    request: Request,
    url: string,
    dead?: Promise<undefined>,
  ): Promise<Response> {
    const [isPage, isImage] = [request.mode === "navigate", request.destination === "image"];
    const network = fetch(request).then(async (response) => {
      // Only what may be part of a shell is held back until it is whole.
      const mayBeStored = isPage ? visit.spare && isHtml(response) : !isImage || !url.includes("?");
      const isHeld = mayBeStored && response.ok && isShareable(response);
      return { response, digest: isHeld ? await digestOf(response) : undefined };
    });
    const late = new Promise<undefined>((resolve) => setTimeout(resolve, visit.patienceMs));
    const prompt = await Promise.race([network.catch(() => undefined), late, dead ?? late]);

    const shell = visit.pinned ?? (prompt && prompt.response.status < 500 ? undefined : visit.spare);
    if (shell?.files[url]) {
      if (!visit.pinned) {
        visit.pinned = { ...shell, mayBeOld: true };
        await this.#store.pin(client, visit.pinned).catch(() => {});
      }
      const stored = await this.#store.file(shell, url);
      if (stored) return stored;
    }
    const { response, digest } = await network;
    if (digest) visit.received.set(url, digest);
    const expected = visit.spare?.files[url];
    const isDeployed = response.type !== "opaque" && !isImage && expected && digest !== expected;
    if (isDeployed) visit.spare = undefined;
    return response;
  }
}
