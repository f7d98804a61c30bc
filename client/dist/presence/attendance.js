import { hex } from "../text.js";
import { Lobby } from "./lobby.js";
const THROTTLE_MS = 100;
/** The peers that one client shows. They outlast a lost connection, but not a change of user. */
export class Attendance {
    #core;
    /** Begins the id of each. */
    #prefix;
    #own = new Map();
    #made = 0;
    #lobby;
    #stopThrottle;
    #isOwed = false;
    constructor(core) {
        this.#core = core;
        this.#prefix = hex(core.host.randomBytes(6));
        const stopped = () => {
            this.#stopThrottle?.();
            this.#stopThrottle = undefined;
            this.#own.clear();
            this.#lobby?.close();
            this.#lobby = undefined;
        };
        const started = (session) => {
            this.#lobby = new Lobby(core, session, [...this.#own.values()]);
        };
        core.observers.add({ started, stopped, heard: (event, scopes) => this.#lobby?.heard(event, scopes) });
        core.closers.add(stopped);
        const session = core.session();
        if (session)
            started(session);
    }
    newId() {
        return this.#prefix + (++this.#made).toString(16);
    }
    peers(call) {
        return this.#lobby?.peers(call).filter(([, id]) => !id.startsWith(this.#prefix)) ?? [];
    }
    /** The first change after a pause goes at once, and the last of a burst always goes. */
    set(peer) {
        if (this.#own.get(peer.id)?.json === peer.json)
            return;
        this.#own.set(peer.id, peer);
        this.#isOwed = true;
        if (!this.#stopThrottle)
            this.#throttle();
    }
    leave(id) {
        if (this.#own.delete(id))
            this.#show();
    }
    #throttle() {
        this.#stopThrottle = undefined;
        if (!this.#isOwed || !this.#own.size)
            return;
        this.#stopThrottle = this.#core.host.after(THROTTLE_MS, () => this.#throttle());
        this.#show();
    }
    #show() {
        this.#isOwed = false;
        this.#lobby?.show([...this.#own.values()]);
    }
}
