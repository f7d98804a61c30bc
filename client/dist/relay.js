import { CATCHING_UP } from "./reader.js";
import { asEvents } from "./storage.js";
import { authorOf } from "./tabs.js";
/** Tells the following tabs what the leader does, and keeps their queries on its stream. */
export class Relay {
    #context;
    #tabs;
    #lead;
    #queue;
    /** For each tab, its queries by the JSON of the call. */
    #followers = new Map();
    #records = new Map();
    #ended = [];
    #connection = CATCHING_UP;
    #isOwed = false;
    #closed = false;
    constructor(context, tabs, lead, queue) {
        this.#context = context;
        this.#tabs = tabs;
        this.#lead = lead;
        this.#queue = queue;
        this.announce();
    }
    /** Tabs that hear of a new term ask to join. */
    announce() {
        this.#report();
    }
    /** Reports soon, once for all the changes of this tick. */
    touch() {
        if (this.#isOwed || !this.#hasAudience())
            return;
        this.#isOwed = true;
        void Promise.resolve().then(() => this.flush());
    }
    flush() {
        if (this.#isOwed)
            this.#report();
    }
    changed(id, record) {
        if (this.#followers.size)
            this.#records.set(id, record);
        this.touch();
    }
    /** Returns whether the write is that of a follower, which will tell its app. */
    ended(write, outcome) {
        const author = authorOf(write);
        if (write.key && author !== this.#tabs.id)
            this.#ended.push([write.key, outcome]);
        this.touch();
        return this.#followers.has(author);
    }
    connected(connection) {
        if (connection !== this.#connection)
            this.touch();
        this.#connection = connection;
    }
    committed(head, changes, connection) {
        this.#connection = connection;
        if (!this.#hasAudience())
            return;
        this.#report({ head, changes: Array.from(changes, ([scope, events]) => [scope.call.json, events]) });
    }
    answer({ tab, wants, join }) {
        const { holdings, owner } = this.#context;
        const before = this.#followers.get(tab);
        if (!before)
            this.#tabs.onGone(tab, () => this.#forget(tab));
        const now = new Map(wants.map((call) => [call.json, before?.get(call.json) ?? owner.retain(call)]));
        this.#followers.set(tab, now);
        for (const [json, release] of before ?? [])
            if (!now.has(json))
                release();
        this.#report();
        if (!join)
            return;
        const { head } = holdings;
        const held = new Set(join.cursor === head?.cursor ? join.scopes : []);
        const lacking = holdings.scopes().filter(({ call, layout }) => layout && !held.has(call.json));
        this.#post({
            to: tab,
            rows: head && { head, changes: lacking.map((scope) => [scope.call.json, asEvents(scope)]) },
            records: this.#queue.records().map((record) => [record.id, record]),
        });
    }
    close() {
        this.flush();
        this.#closed = true;
        // A query that is let go may call the app back, which has to find the tab in its next role.
        void Promise.resolve().then(() => {
            for (const tab of this.#followers.keys())
                this.#forget(tab);
        });
    }
    /** A tab that was frozen when this one took over has not asked yet, and still has to hear how its writes end. */
    #hasAudience() {
        return this.#followers.size + this.#ended.length > 0;
    }
    #forget(tab) {
        for (const release of this.#followers.get(tab)?.values() ?? [])
            release();
        this.#followers.delete(tab);
        // It may have gone between submitting a write and saying so.
        if (!this.#closed)
            this.#lead.collect();
    }
    #report(rows) {
        this.#isOwed = false;
        this.#post({ rows, records: [...this.#records], ended: this.#ended.splice(0) });
        this.#records.clear();
    }
    #post(parts) {
        if (this.#closed)
            return;
        const { holdings } = this.#context;
        const { client, settled, storedUpTo } = this.#queue;
        this.#tabs.post({
            type: "report",
            term: this.#lead.term,
            connection: this.#connection,
            views: holdings.views().map(({ call, isLoaded }) => [call, isLoaded]),
            refused: [...holdings.refused],
            client,
            settled,
            storedUpTo,
            records: [],
            ended: [],
            ...parts,
        });
    }
}
