import { Follower } from "./follower.js";
import { Holdings } from "./holdings.js";
import { Leader } from "./leader.js";
import { keyMaker } from "./tabs.js";
/** Tabs whose tokens are all refused must not pass the lead around without a pause. */
const TOKEN_TURN_MS = 60_000;
/** Everything that belongs to one user: their scopes, and the role in which this tab reads and writes them. */
export class Session {
    user;
    durable;
    holdings;
    role;
    #context;
    #newKey;
    #lastLed = -Infinity;
    #closed = false;
    #isFlushed = false;
    constructor(schema, link, store, owner) {
        const { tabs } = store;
        this.user = link.user;
        this.durable = store.durable;
        this.holdings = new Holdings(schema, link, store);
        this.#context = { schema, link, store, holdings: this.holdings, owner };
        this.#newKey = tabs && keyMaker(tabs.id, link.host.now);
        tabs?.listen((message) => {
            const { role } = this;
            if (this.#closed)
                return;
            role.receive(message);
            // The message that deposes a leader is the first that it has to follow.
            if (role !== this.role)
                this.role.receive(message);
        });
        if (!tabs || tabs.lead)
            this.#lead(tabs?.lead);
        else
            this.#follow(tabs, {
                term: 0,
                queue: store.queue,
                own: [],
                unstored: () => new Set(),
                flushed: Promise.resolve(),
            });
    }
    result(call) {
        return this.holdings.result(call, this.role.connection);
    }
    write(draft, ops) {
        this.role.add(this.#newKey ? { ...draft, key: this.#newKey(), awaited: !!draft.waiter } : draft, ops);
    }
    retry(id, now) {
        const write = this.role.dismiss(id);
        if (!write)
            return;
        const { name, args, json, kind, contract } = write;
        this.write({ name, args, json, kind, contract, now, perishable: this.#context.schema.mutations[name]?.onlineOnly });
    }
    /** Stops at once, and resolves when all is stored. */
    async close() {
        const { role } = this;
        this.#closed = true;
        await role.close();
        // A leader may learn from its last save that it is deposed, and then submits what that held.
        this.#isFlushed = true;
        if (role !== this.role)
            await this.role.close();
        await this.#context.store.close();
    }
    #lead(lead, succession) {
        const { store, link, owner } = this.#context;
        const leader = new Leader(this.#context, lead, () => {
            if (this.role !== leader || this.#isFlushed)
                return;
            this.#lastLed = link.host.now();
            this.#follow(store.tabs, leader.resign());
            owner.publish();
        });
        this.role = leader;
        leader.start(succession);
    }
    #follow(tabs, resignation) {
        const { host } = this.#context.link;
        const follower = new Follower(this.#context, tabs, resignation, {
            leaderSilent: () => void this.#campaign(tabs, follower, true),
            leaderUnauthorised: () => {
                if (host.now() - this.#lastLed < TOKEN_TURN_MS)
                    return;
                this.#lastLed = host.now();
                void this.#campaign(tabs, follower, true);
            },
        });
        this.role = follower;
        void this.#campaign(tabs, follower, false);
    }
    async #campaign(tabs, follower, force) {
        const { holdings, owner } = this.#context;
        let lead;
        try {
            if (this.#closed || !(await tabs.acquire(force)) || this.#closed)
                return;
            tabs.post({ type: "claiming" });
            await follower.pause();
            lead = await tabs.claim(follower.term);
        }
        catch (error) {
            if (!this.#closed)
                follower.resume({ code: "storage", message: String(error) });
            return owner.publish();
        }
        if (this.#closed)
            return;
        if (!lead) {
            follower.resume();
            return this.#campaign(tabs, follower, false);
        }
        holdings.refused.clear();
        for (const call of owner.wanted())
            holdings.want(call);
        this.#lead(lead, follower.succeed());
        // The other tabs' queries linger until those tabs have asked for them.
        for (const { call } of holdings.views())
            owner.retain(call)();
        owner.publish();
    }
}
