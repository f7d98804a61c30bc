import { CLOSED, isFailed, letter, planned } from "./outbox.js";
import { isLater, isTokenError } from "./protocol.js";
import { QueueCopy } from "./queue-copy.js";
import { CATCHING_UP } from "./reader.js";
import { Submissions } from "./submissions.js";
import { nameOf } from "./tabs.js";
const TICK_MS = 1000;
/** Ticks are counted, not time, so a tab that was itself frozen does not blame the leader. */
const SILENT_TICKS = 5;
/** Makes no request. It folds what the leading tab reports, and watches that it goes on reporting. */
export class Follower {
    connection = CATCHING_UP;
    /** The latest that it has heard of. Reports from earlier ones are ignored. */
    term;
    /** One that is `ahead` has newer rows than the leader, and keeps them until the leader's next commit. */
    #state = "joining";
    #context;
    #tabs;
    #owner;
    #copy;
    #own;
    /** Own writes that have ended, each with its commit if it has one. The app is told once the rows show it. */
    #ended = [];
    #silentTicks = 0;
    /** Unset while this tab is taking over, and once it has stopped. */
    #stopTicking;
    #isAsking = false;
    constructor(context, tabs, resignation, owner) {
        this.#context = context;
        this.#tabs = tabs;
        this.#owner = owner;
        this.term = resignation.term;
        this.#copy = new QueueCopy(context);
        this.#own = new Submissions(tabs, resignation, {
            stored: () => {
                this.#copy.outdate();
                this.#ask();
                context.owner.publish();
            },
            unstorable: (writes, message) => this.#abandon(writes, { code: "storage", message }),
        });
        this.#copy.reset(resignation.queue, this.#own.open.values());
        this.#tick();
        this.#askSoon();
    }
    want() {
        this.#askSoon();
    }
    /** Said at once, since letting go of a refused query and wanting it again is how it is retried. */
    release({ json }) {
        if (this.#context.holdings.refused.delete(json))
            this.#ask();
        else
            this.#askSoon();
    }
    add(draft, ops) {
        const { schema, link } = this.#context;
        this.#copy.add(this.#own.add(ops ? { ...draft, ops } : planned(schema, link.user, draft)));
    }
    dismiss(id) {
        const write = this.#copy.dismiss(id);
        this.#ask();
        return write;
    }
    queued() {
        const { open } = this.#own;
        return this.#copy.queued().map((write) => open.get(nameOf(write)) ?? write);
    }
    list() {
        const { open, unstored } = this.#own;
        return this.#copy.list((write) => open.has(nameOf(write)) && !unstored.has(write.key));
    }
    receive(message) {
        if (message.type === "claiming")
            this.#silentTicks = 0;
        if (message.type !== "report" || message.term < this.term)
            return;
        this.#silentTicks = 0;
        for (const [key, outcome] of message.ended) {
            const write = this.#own.open.get(key);
            if (write)
                this.#ended.push([write, outcome, message.rows?.head.cursor]);
            this.#own.open.delete(key);
        }
        const isNewLeader = message.term > this.term;
        this.term = message.term;
        // A commit cannot be folded into rows that are ahead, and those of a first paint do not show the queue.
        const isApart = this.#state === "ahead" || this.#context.holdings.isFirstPaint;
        if (message.to === this.#tabs.id) {
            this.#join(message);
        }
        else if (isNewLeader || (isApart && message.rows && !message.to)) {
            this.#state = "joining";
            if (this.connection.state === "live")
                this.connection = CATCHING_UP;
            this.#ask();
            this.#context.owner.publish();
        }
        else if (this.#state !== "joining" && !message.to) {
            this.#follow(message);
        }
        if (this.#state !== "joining")
            this.#conclude(message);
    }
    /** Goes on following, but submits nothing more, so that the store can say what has been. */
    pause() {
        this.#stop();
        return this.#own.pause();
    }
    resume(failure) {
        if (failure)
            this.connection = { state: "lost", failure };
        this.#stop();
        this.#silentTicks = 0;
        this.#tick();
        this.#ask();
        void this.#own.resume();
    }
    succeed() {
        const { open, unstored } = this.#own;
        this.#tell();
        return {
            stored: [...open.values()].filter(({ key }) => !unstored.has(key)),
            unstored: [...unstored.values()],
            dismissed: [...this.#copy.dismissed.values()],
        };
    }
    close() {
        this.#stop();
        this.#tell();
        for (const write of this.#own.open.values())
            write.waiter?.(CLOSED);
        return this.#own.resume();
    }
    #join(report) {
        const { holdings } = this.#context;
        const [mine, theirs] = [holdings.head, report.rows?.head];
        const isAhead = mine && isLater(mine.cursor, theirs?.cursor);
        this.#state = isAhead ? "ahead" : "following";
        if (!isAhead)
            holdings.mirror(report);
        const records = report.records.flatMap(([, record]) => record ?? []);
        if (!isAhead && report.rows) {
            // The writes that have left the leader's queue meanwhile are in these rows, which may correct them.
            const left = new Set(records.map(nameOf));
            const isApplied = (write) => write.id > 0 && !left.has(nameOf(write));
            this.#fold(report.rows, mine?.cursor === theirs?.cursor ? [] : this.#copy.queued().filter(isApplied));
        }
        const unseen = this.#ended.filter((ended) => this.#isUnseen(ended)).map(([write]) => write);
        this.#copy.reset({ ...report, records }, [...unseen, ...this.#own.open.values()]);
        if (isAhead)
            this.#ask(true);
    }
    #follow(report) {
        const { holdings } = this.#context;
        if (this.#state === "following")
            holdings.mirror(report);
        const [gone, failed] = this.#copy.apply(report);
        if (report.rows)
            this.#fold(report.rows, gone, failed);
        else
            holdings.replica.revise(gone, failed);
    }
    #fold({ head, changes }, applied, refused) {
        const { holdings } = this.#context;
        const scopes = new Map(holdings.scopes().map((scope) => [scope.call.json, scope]));
        const held = changes.filter(([json]) => scopes.has(json));
        holdings.fold(new Map(held.map(([json, events]) => [scopes.get(json), events])), head, applied, refused);
    }
    #conclude({ connection, storedUpTo }) {
        const next = this.#state === "ahead" && connection.state === "live" ? CATCHING_UP : connection;
        // Each report has its own copy, and an unchanged result has to stay the same object.
        if (JSON.stringify(next) !== JSON.stringify(this.connection))
            this.connection = next;
        this.#copy.storedUpTo(storedUpTo);
        this.#tell((ended) => !this.#isUnseen(ended));
        this.#context.owner.publish();
        if (this.#stopTicking && next.state === "lost" && isTokenError(next.failure))
            this.#owner.leaderUnauthorised();
    }
    /** The leader that heard its commit may be gone, and the next may have older rows. */
    #isUnseen([, outcome, cursor]) {
        return !("code" in outcome) && cursor !== undefined && isLater(cursor, this.#context.holdings.head?.cursor);
    }
    #tell(isDue = () => true) {
        const due = this.#ended.filter(isDue);
        if (!due.length)
            return;
        this.#ended = this.#ended.filter((ended) => !isDue(ended));
        const parked = new Map(this.#copy.parked().map((write) => [nameOf(write), write]));
        for (const [own, outcome] of due) {
            const { key, waiter } = own;
            this.#context.owner.ended(own, outcome);
            // A tab that takes the lead while it is joining has no copy of the queue.
            const write = parked.get(key) ?? ("code" in outcome && { ...own, failure: outcome });
            this.#copy.withdraw(key);
            if (waiter)
                waiter(outcome);
            else if (write && !isFailed(write))
                this.#context.owner.deadLetter(letter(write));
        }
    }
    #abandon(writes, failure) {
        for (const write of writes) {
            if (write.waiter)
                this.#copy.withdraw(write.key);
            else
                this.#copy.parkUnstorable(write, failure);
            this.#ended.push([write, failure]);
        }
        this.#tell();
        this.#context.owner.publish();
    }
    #tick() {
        this.#stopTicking = this.#context.link.host.after(TICK_MS, () => {
            this.#tick();
            // Leaders answer from their message handler, which a browser does not throttle as it does timers.
            if (this.#silentTicks++ || this.#state === "joining")
                this.#ask();
            if (this.#silentTicks < SILENT_TICKS)
                return;
            this.#silentTicks = 0;
            this.#owner.leaderSilent();
        });
    }
    #stop() {
        this.#stopTicking?.();
        this.#stopTicking = undefined;
    }
    #askSoon() {
        if (this.#isAsking)
            return;
        this.#isAsking = true;
        void Promise.resolve().then(() => {
            this.#isAsking = false;
            this.#ask();
        });
    }
    #ask(isAhead = false) {
        if (!this.#stopTicking)
            return;
        const { holdings, owner } = this.#context;
        const scopes = () => holdings.scopes().flatMap(({ call, layout }) => (layout ? call.json : []));
        this.#tabs.post({
            type: "ask",
            tab: this.#tabs.id,
            wants: owner.wanted(),
            dismissed: [...this.#copy.dismissed.values()],
            hasSubmitted: this.#copy.waiting.size > 0 || this.#state === "joining",
            join: this.#state === "joining" ? { cursor: holdings.head?.cursor, scopes: scopes() } : undefined,
            isAhead,
        });
    }
}
