import type { Write, WriteList } from "../api/client.js";
import type { Core } from "../core/internals.js";
import type { Result } from "../replica/query-cache.js";
import type { Call } from "../schema/call.js";
import type { Made } from "./ledger.js";
import type { SimTab } from "./tab.js";
import type { World } from "./world.js";

type Data = Extract<Result, { readonly data: unknown }>["data"];

/** All that a tab shows at one moment. */
export interface Frame {
  readonly tab: SimTab;
  readonly user: string;
  readonly commit: number;
  /** The JSON of each scope that has rows. */
  readonly held: readonly string[];
  readonly list: WriteList;
  /** The writes that must show on the rows: the queued ones that the rows do not hold yet, then those that failed. */
  readonly overlays: readonly { readonly made: Made; readonly kind: Write["kind"]; readonly hasFailed: boolean }[];
  readonly shown: readonly { readonly call: Call; readonly data: Data }[];
  readonly saves: number;
  readonly before: Frame | undefined;
  /** How long the trace was. */
  readonly place: number;
}

/** Looks at a tab whenever a subscriber could, and hands what it sees to the judge. */
export class Witness {
  last: Frame | undefined;
  readonly #world: World;
  readonly #tab: SimTab;
  readonly #core: Core;
  /** The tab's own writes that it has not been seen to end. */
  readonly #open = new Set<Made>();

  constructor(world: World, tab: SimTab, inside: Core) {
    this.#world = world;
    this.#tab = tab;
    this.#core = inside;
    inside.publisher.readable(() => ({})).subscribe(() => this.look(true));
  }

  expect(made: Made): void {
    this.#open.add(made);
  }

  /** The tab has changed users. */
  forget(): void {
    this.#open.clear();
    this.last = undefined;
  }

  /** Whether it has nothing left to fetch or to send. */
  get isCurrent(): boolean {
    const { activeQueries } = this.#core;
    const isDone = (result: Result) =>
      result.state === "success" || (result.state === "failure" && result.failure.code === "query_refused");
    const hasSession = this.#core.session !== undefined;
    return (
      hasSession &&
      !this.#tab.db.writes.get().queued.length &&
      activeQueries.calls().every((call) => isDone(activeQueries.get(call)))
    );
  }

  get results(): Result[] {
    return this.#core.activeQueries.calls().map((call) => this.#core.activeQueries.get(call));
  }

  /** Without `isPublishing`, a step has ended, and the subscribers must have been told of all that changed in it. */
  look(isPublishing: boolean): void {
    const [world, tab, before] = [this.#world, this.#tab, this.last];
    const cache = this.#core.session?.cache;
    if (!cache || !tab.isAwake) return;
    const { activeQueries } = this.#core;
    const shown: Frame["shown"][number][] = [];
    for (const call of activeQueries.calls()) {
      const result = activeQueries.get(call);
      if ("data" in result) shown.push({ call, data: result.data });
    }
    const commit = cache.head ? Number.parseInt(cache.head.cursor, 16) : 0;
    const list = tab.db.writes.get();
    const isSame =
      shown.length === before?.shown.length && shown.every(({ data }, at) => data === before.shown[at]?.data);
    if (isSame && commit === before.commit && list === before.list) return;

    const queued = list.queued.map((write) => ({ made: world.ledger.find(write), kind: write.kind, hasFailed: false }));
    const ended = [...list.failed, ...list.dead].flatMap((write) =>
      write.kind === "lost" ? [] : { made: world.ledger.find(write), kind: write.kind, hasFailed: true },
    );
    const overlays = [...queued.filter(({ made }) => !(made.decision && made.decision.commit <= commit)), ...ended];
    const held = cache.scopes().flatMap(({ call, layout }) => (layout ? call.json : []));
    const saves = tab.seat?.saves ?? 0;
    const names = (writes: Frame["overlays"]) => writes.map(({ made }) => `#${made.serial}`).join(" ") || "none";
    if (commit !== before?.commit || list !== before.list) {
      world.log?.(`${tab.name} is at commit ${commit}; queued: ${names(queued)}; failed: ${names(ended)}`, tab);
    }
    const user = cache.user as string;
    this.last = { tab, user, commit, held, list, overlays, shown, saves, before, place: world.trace.length };
    world.judge.add(this.last);

    if (before && commit < before.commit)
      world.fail(2, `${tab.name} went back from commit ${before.commit} to ${commit}`);
    const untold =
      !isPublishing &&
      shown.find(({ call, data }) => before?.shown.some((old) => old.call === call && old.data !== data));
    if (untold) world.fail(4, `${untold.call.name} changed in ${tab.name}, and its subscribers were not told`);
    for (const { made } of queued.slice(0, list.stored)) made.isSafe = true;
    this.#account(commit, queued, ended);
  }

  /** A write leaves the queue with the commit that decides it, or else fails visibly. */
  #account(commit: number, queued: Frame["overlays"], ended: Frame["overlays"]): void {
    const [world, { name }] = [this.#world, this.#tab];
    const listed = new Set<Made>();
    for (const { made, hasFailed } of [...queued, ...ended]) {
      if (listed.has(made)) world.fail(5, `${name} lists write #${made.serial} twice`);
      listed.add(made);
      if (!hasFailed) continue;
      this.#open.delete(made);
      if (made.decision && !made.decision.sqlstate)
        world.fail(5, `write #${made.serial} applied, and ${name} lists it as failed`);
    }
    for (const made of this.#open) {
      if (listed.has(made)) continue;
      const { serial, decision } = made;
      this.#open.delete(made);
      if (made.told || made.isDismissed || (decision && decision.commit <= commit)) continue;
      if (decision)
        world.fail(4, `write #${serial} left the queue of ${name} before the rows of commit ${decision.commit} came`);
      else if (made.kind !== "server")
        world.fail(5, `write #${serial} left the queue of ${name}, neither decided nor failed`);
    }
  }
}
