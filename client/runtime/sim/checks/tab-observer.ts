import type { WriteList } from "../../api/client.js";
import type { Core } from "../../core/internals.js";
import { CATCHING_UP } from "../../protocol/connection.js";
import type { Result } from "../../replica/query-cache.js";
import type { Scope } from "../../replica/scope.js";
import type { IncludingQuery } from "../../replica/view.js";
import type { Call } from "../../schema/call.js";
import type { Context } from "../context/context.js";
import type { Frame } from "./frame.js";
import type { Judge } from "./judge.js";
import type { Made, WriteTracker } from "./write-tracker.js";

export interface ObservedTab {
  readonly name: string;
  readonly isAwake: boolean;
  readonly db: { readonly writes: { get(): WriteList } };
  readonly store: { readonly saves: number } | undefined;
}

/** Looks at a tab whenever a subscriber could, and hands what it sees to the judge. */
export class TabObserver {
  last: Frame | undefined;
  readonly #context: Context;
  readonly #tracker: WriteTracker;
  readonly #judge: Judge;
  readonly #tab: ObservedTab;
  readonly #core: Core;
  /** The tab's own writes that it has not been seen to end. */
  readonly #open = new Set<Made>();

  constructor(context: Context, tracker: WriteTracker, judge: Judge, tab: ObservedTab, core: Core) {
    this.#context = context;
    this.#tracker = tracker;
    this.#judge = judge;
    this.#tab = tab;
    this.#core = core;
    core.publisher.readable(() => ({})).subscribe(() => this.look(true));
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
    const [context, tab, before] = [this.#context, this.#tab, this.last];
    const cache = this.#core.session?.cache;
    if (!cache || !tab.isAwake) return;
    const { activeQueries } = this.#core;
    const shown: Frame["shown"][number][] = [];
    const active = new Map(activeQueries.calls().map((call) => [call, activeQueries.get(call)]));
    const wanted = new Set(Array.from(active.keys(), (call) => cache.view(call)));
    // Recent queries have to stay right too.
    const recent = cache.views().filter((view) => view.isLoaded && !wanted.has(view));
    const others = recent.map(({ call }) => [call, cache.result(call, CATCHING_UP)] as const);
    for (const [call, result] of [...active, ...others]) {
      // A call without its limits only keeps the rows that the app's calls share.
      const shared = (context.schema.queries[call.name] as IncludingQuery).shared?.(call) ?? call;
      if (!("data" in result) || (shared !== call && shared.json === call.json)) continue;
      const isGrowing = cache.scopes().some((scope) => hasLowerLimit(scope, call));
      const isPartial = "partial" in result && result.partial;
      const local = cache.view(call)?.isLoaded ? undefined : isPartial ? "partial" : "whole";
      shown.push({ call, data: result.data, isCurrent: result.state === "success", isGrowing, local });
    }
    const commit = cache.head ? Number.parseInt(cache.head.cursor, 16) : 0;
    const list = tab.db.writes.get();
    const isSame =
      shown.length === before?.shown.length &&
      shown.every(({ data, local }, at) => data === before.shown[at]?.data && local === before.shown[at]?.local);
    if (isSame && commit === before.commit && list === before.list) return;

    const queued = list.queued.map((write) => ({
      made: this.#tracker.find(write),
      kind: write.kind,
      hasFailed: false,
    }));
    const ended = [...list.failed, ...list.dead].flatMap((write) =>
      write.kind === "lost" ? [] : { made: this.#tracker.find(write), kind: write.kind, hasFailed: true },
    );
    const overlays = [...queued.filter(({ made }) => !(made.decision && made.decision.commit <= commit)), ...ended];
    const held = cache.scopes().flatMap(({ call, layout }) => (layout ? (layout.asked ?? call.json) : []));
    const saves = tab.store?.saves ?? 0;
    const names = (writes: Frame["overlays"]) => writes.map(({ made }) => `#${made.serial}`).join(" ") || "none";
    if (commit !== before?.commit || list !== before.list) {
      context.log?.(`${tab.name} is at commit ${commit}; queued: ${names(queued)}; failed: ${names(ended)}`, tab);
    }
    const user = cache.user as string;
    this.last = { tab, user, commit, held, list, overlays, shown, saves, before, place: context.trace.length };
    this.#judge.add(this.last);

    if (before && commit < before.commit)
      context.fail(2, `${tab.name} went back from commit ${before.commit} to ${commit}`);
    const untold =
      !isPublishing &&
      shown.find(({ call, data }) => before?.shown.some((old) => old.call === call && old.data !== data));
    if (untold) context.fail(4, `${untold.call.name} changed in ${tab.name}, and its subscribers were not told`);
    for (const { made } of queued.slice(0, list.stored)) made.isSafe = true;
    this.#account(commit, queued, ended);
  }

  /** A write leaves the queue with the commit that decides it, or else fails visibly. */
  #account(commit: number, queued: Frame["overlays"], ended: Frame["overlays"]): void {
    const [context, { name }] = [this.#context, this.#tab];
    const listed = new Set<Made>();
    for (const { made, hasFailed } of [...queued, ...ended]) {
      if (listed.has(made)) context.fail(5, `${name} lists write #${made.serial} twice`);
      listed.add(made);
      if (!hasFailed) continue;
      this.#open.delete(made);
      if (made.decision && !made.decision.sqlstate)
        context.fail(5, `write #${made.serial} applied, and ${name} lists it as failed`);
    }
    for (const made of this.#open) {
      if (listed.has(made)) continue;
      const { serial, decision } = made;
      this.#open.delete(made);
      if (made.told || made.isDismissed || (decision && decision.commit <= commit)) continue;
      if (decision)
        context.fail(4, `write #${serial} left the queue of ${name} before the rows of commit ${decision.commit} came`);
      else if (made.kind !== "server")
        context.fail(5, `write #${serial} left the queue of ${name}, neither decided nor failed`);
    }
  }
}

/** Whether the scope serves the call, with rows for a lower limit. A scope's own call lacks the limits. */
function hasLowerLimit({ call: shared, layout }: Scope, call: Call): boolean {
  if (shared.name !== call.name || !layout?.asked) return false;
  const [fixed, asked, wanted] = [shared.json, layout.asked, call.json].map((json) => JSON.parse(json).args);
  const isSame = (name: string) => JSON.stringify(fixed[name]) === JSON.stringify(wanted[name]);
  const isLower = (name: string) =>
    !(name in fixed) && Number(asked[name] ?? Infinity) < Number(wanted[name] ?? Infinity);
  return Object.keys(fixed).every(isSame) && Object.keys(asked).some(isLower);
}
