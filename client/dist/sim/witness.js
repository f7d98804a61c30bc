/** Looks at a tab whenever a subscriber could, and hands what it sees to the judge. */
export class Witness {
    last;
    #world;
    #tab;
    #inside;
    /** The tab's own writes that it has not been seen to end. */
    #open = new Set();
    constructor(world, tab, inside) {
        this.#world = world;
        this.#tab = tab;
        this.#inside = inside;
        inside.publisher.readable(() => ({})).subscribe(() => this.look(true));
    }
    expect(made) {
        this.#open.add(made);
    }
    /** The tab has changed users. */
    forget() {
        this.#open.clear();
        this.last = undefined;
    }
    /** Whether it has nothing left to fetch or to send. */
    get isCurrent() {
        const { watches } = this.#inside;
        const isDone = (result) => result.state === "success" || (result.state === "failure" && result.failure.code === "query_refused");
        const hasSession = this.#inside.session() !== undefined;
        return (hasSession &&
            !this.#tab.db.writes.get().queued.length &&
            watches.calls().every((call) => isDone(watches.get(call))));
    }
    get results() {
        return this.#inside.watches.calls().map((call) => this.#inside.watches.get(call));
    }
    /** Without `isPublishing`, a step has ended, and the subscribers must have been told of all that changed in it. */
    look(isPublishing) {
        const [world, tab, before] = [this.#world, this.#tab, this.last];
        const holdings = this.#inside.session()?.holdings;
        if (!holdings || !tab.isAwake)
            return;
        const { watches } = this.#inside;
        const shown = [];
        for (const call of watches.calls()) {
            const result = watches.get(call);
            if ("data" in result)
                shown.push({ call, data: result.data });
        }
        const commit = holdings.head ? Number.parseInt(holdings.head.cursor, 16) : 0;
        const list = tab.db.writes.get();
        const isSame = shown.length === before?.shown.length && shown.every(({ data }, at) => data === before.shown[at]?.data);
        if (isSame && commit === before.commit && list === before.list)
            return;
        const queued = list.queued.map((write) => ({ made: world.ledger.find(write), kind: write.kind, hasFailed: false }));
        const ended = [...list.failed, ...list.dead].flatMap((write) => write.kind === "lost" ? [] : { made: world.ledger.find(write), kind: write.kind, hasFailed: true });
        const overlays = [...queued.filter(({ made }) => !(made.decision && made.decision.commit <= commit)), ...ended];
        const held = holdings.scopes().flatMap(({ call, layout }) => (layout ? call.json : []));
        const saves = tab.seat?.saves ?? 0;
        const names = (writes) => writes.map(({ made }) => `#${made.serial}`).join(" ") || "none";
        if (commit !== before?.commit || list !== before.list) {
            world.log?.(`${tab.name} is at commit ${commit}; queued: ${names(queued)}; failed: ${names(ended)}`, tab);
        }
        const user = holdings.user;
        this.last = { tab, user, commit, held, list, overlays, shown, saves, before, place: world.trace.length };
        world.judge.add(this.last);
        if (before && commit < before.commit)
            world.fail(2, `${tab.name} went back from commit ${before.commit} to ${commit}`);
        const untold = !isPublishing &&
            shown.find(({ call, data }) => before?.shown.some((old) => old.call === call && old.data !== data));
        if (untold)
            world.fail(4, `${untold.call.name} changed in ${tab.name}, and its subscribers were not told`);
        for (const { made } of queued.slice(0, list.stored))
            made.isSafe = true;
        this.#account(commit, queued, ended);
    }
    /** A write leaves the queue with the commit that decides it, or else fails visibly. */
    #account(commit, queued, ended) {
        const [world, { name }] = [this.#world, this.#tab];
        const listed = new Set();
        for (const { made, hasFailed } of [...queued, ...ended]) {
            if (listed.has(made))
                world.fail(5, `${name} lists write #${made.serial} twice`);
            listed.add(made);
            if (!hasFailed)
                continue;
            this.#open.delete(made);
            if (made.decision && !made.decision.sqlstate)
                world.fail(5, `write #${made.serial} applied, and ${name} lists it as failed`);
        }
        for (const made of this.#open) {
            if (listed.has(made))
                continue;
            const { serial, decision } = made;
            this.#open.delete(made);
            if (made.told || made.isDismissed || (decision && decision.commit <= commit))
                continue;
            if (decision)
                world.fail(4, `write #${serial} left the queue of ${name} before the rows of commit ${decision.commit} came`);
            else if (made.kind !== "server")
                world.fail(5, `write #${serial} left the queue of ${name}, neither decided nor failed`);
        }
    }
}
