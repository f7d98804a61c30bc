import { identical } from "../type.js";
import { Sender } from "./sender.js";
/** One session's rooms, which the tab that has the stream hears and speaks in for all the tabs. */
export class Lobby {
    #core;
    #session;
    #tab;
    #sender;
    /** By the JSON of the call, then by user and id. */
    #rooms = new Map();
    #shown = new Map();
    #stopPruning;
    #term = 0;
    #isClosed = false;
    constructor(core, session, own) {
        const { tabs } = session.store;
        this.#core = core;
        this.#session = session;
        this.#tab = tabs?.id ?? "";
        this.#sender = new Sender(core, session.holdings.user, () => [...this.#shown.values()].flat());
        this.#shown.set(this.#tab, own);
        this.#stopPruning = core.publisher.readable(() => this.#prune()).subscribe(() => { });
        tabs?.listen((message) => message.type === "presence" && !this.#isClosed && this.#receive(message.note));
        this.#post({ own, isNew: true });
    }
    peers(call) {
        const room = this.#rooms.get(call.json);
        return room && this.#isOpen(call.json) ? [...room.values()] : [];
    }
    show(own) {
        this.#shown.set(this.#tab, own);
        this.#post({ own });
        this.#sender.send();
    }
    heard(data, scopes) {
        const event = data;
        if ("seat" in event) {
            this.#post({ seat: event.seat });
            this.#sender.sit(event.seat, scopes);
            return;
        }
        const call = scopes.get(event.query)?.call;
        // The stream may have gained this room since its seat was named.
        if ("all" in event)
            this.#sender.send();
        if (call && "full" in event)
            this.#core.host.report(`${call.name}: the room is full, so a peer is not shown`);
        else if (call)
            this.#spread(call.json, event);
    }
    close() {
        this.#isClosed = true;
        this.#stopPruning();
        this.#shown.delete(this.#tab);
        this.#post({ own: [] });
        this.#sender.close();
    }
    #receive({ tab, term, own, isNew, seat, rooms }) {
        this.#term = Math.max(this.#term, term, this.#session.store.tabs?.lead?.term ?? 0);
        if (seat && term === this.#term)
            this.#sender.giveWay(seat);
        if (own) {
            if (!this.#shown.has(tab))
                this.#session.store.tabs?.onGone(tab, () => this.#forget(tab));
            this.#shown.set(tab, own);
            this.#sender.send();
        }
        if (isNew) {
            const { seat } = this.#sender;
            const all = [...this.#rooms].map(([call, room]) => [call, { all: true, peers: [...room.values()] }]);
            this.#post({ own: this.#shown.get(this.#tab), ...(seat && { seat, rooms: all }) });
        }
        if (!rooms || term < this.#term)
            return;
        for (const [call, changes] of rooms)
            this.#apply(call, changes);
        this.#core.publisher.publish();
    }
    #forget(tab) {
        this.#shown.delete(tab);
        this.#sender.send();
    }
    #isOpen(json) {
        const { role, holdings } = this.#session;
        return role.connection.state !== "lost" && holdings.count({ json }) > 0;
    }
    /** Peers go from memory with the room's row, or with the stream that kept them true. */
    #prune() {
        for (const call of this.#sender.seat ? this.#rooms.keys() : []) {
            if (!this.#isOpen(call))
                this.#spread(call, { all: true, peers: [] });
        }
    }
    #spread(call, changes) {
        this.#apply(call, changes);
        this.#post({ rooms: [[call, changes]] });
    }
    #apply(call, { all, peers }) {
        const room = this.#rooms.get(call) ?? new Map();
        const named = new Map(peers.map((peer) => [JSON.stringify(peer.slice(0, 2)), peer]));
        for (const key of all ? room.keys() : [])
            if (!named.has(key))
                room.delete(key);
        for (const [key, peer] of named) {
            if (!peer[2])
                room.delete(key);
            else if (!identical(room.get(key), peer))
                room.set(key, peer);
        }
        if (room.size)
            this.#rooms.set(call, room);
        else
            this.#rooms.delete(call);
    }
    #post(note) {
        const { tabs } = this.#session.store;
        tabs?.post({ type: "presence", note: { ...note, tab: this.#tab, term: tabs.lead?.term ?? 0 } });
    }
}
