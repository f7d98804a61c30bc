import { Streamer } from "./streamer.js";
/** Everything that belongs to one user: their scopes, and the role in which this tab reads and writes them. */
export class Session {
    holdings;
    store;
    role;
    context;
    closed = false;
    constructor(context) {
        this.context = context;
        this.holdings = context.holdings;
        this.store = context.store;
    }
    start() {
        const streamer = new Streamer(this.context);
        this.role = streamer;
        streamer.start();
        return this;
    }
    write(draft, ops) {
        this.role.add(draft, ops);
    }
    /** Stops at once, and resolves when all is stored. */
    async close() {
        this.closed = true;
        await this.flush();
        await this.store.close();
    }
    flush() {
        return this.role.close();
    }
}
