import { createClient } from "../client.js";
import { insides } from "../facade.js";
import { inOrder } from "./clock.js";
import { Seat } from "./lane.js";
import { Witness } from "./witness.js";
/** The shipped client, on a host that is all simulated. */
export class SimTab {
    device;
    name;
    db;
    witness;
    deadLetters = [];
    /** The store that it last opened, and whose that is. */
    seat;
    user;
    #world;
    #seats = [];
    #onOnline = new Set();
    /** Its writes since it last changed users. */
    #own = new Set();
    /** What fell due while it was frozen. */
    #missed;
    #state = "open";
    #losesSaves = false;
    constructor(device, name) {
        const { world } = device;
        const { ledger } = world;
        this.device = device;
        this.name = name;
        this.user = device.user;
        this.#world = world;
        world.log?.(`${name} opens`);
        const onDeadLetter = (letter) => {
            this.deadLetters.push(letter);
            if (letter.kind === "lost")
                world.fail(5, `${name} says that the database has lost ${letter.count} writes`);
            else if (ledger.find(letter).tab === this)
                ledger.find(letter).told = letter.failure.code;
        };
        const options = { url: "", token: () => world.network.token(device.user), onDeadLetter };
        this.db = createClient(world.schema, options, this.#host());
        const inside = insides.get(this.db);
        this.witness = new Witness(world, this, inside);
        inside.observers.add({
            made: (write) => this.#made(write),
            ended(write, outcome) {
                if (write.kind === "server" && "code" in outcome)
                    ledger.find(write).told = outcome.code;
            },
            stopped: () => {
                this.#own = new Set();
                this.witness.forget();
            },
        });
        const { retry, dismiss } = this.db.writes;
        Object.assign(this.db.writes, {
            retry: (id) => {
                const write = this.#dismissed(id);
                if (write)
                    this.#made(write);
                retry(id);
            },
            dismiss: (id) => {
                this.#dismissed(id);
                dismiss(id);
            },
        });
    }
    get isAwake() {
        return this.#state === "open" && !this.#missed;
    }
    isOwn(made) {
        return this.#own.has(made);
    }
    watch(query) {
        query.subscribe(() => { });
        return query;
    }
    close() {
        if (this.#state !== "open")
            return;
        this.thaw();
        this.#world.note("closed tab", `${this.name} closes`);
        this.#leave("closed");
        void this.db.close().then(() => {
            for (const made of this.#own)
                made.isSafe = true;
        });
    }
    crash() {
        if (this.#state !== "open")
            return;
        this.#losesSaves = this.#world.random.chance(0.5);
        this.#world.note("crash", `${this.name} crashes, and the saves under way ${this.#losesSaves ? "are lost" : "land"}`);
        this.#leave("crashed");
        this.#world.network.drop(this);
        for (const seat of this.#seats)
            seat.leave();
    }
    freeze() {
        if (!this.isAwake)
            return;
        this.#world.note("freeze", `${this.name} freezes`);
        this.#missed = [];
    }
    thaw() {
        const missed = this.#missed;
        if (!missed)
            return;
        this.#world.log?.(`${this.name} thaws`);
        this.#missed = undefined;
        for (const run of missed)
            this.later(run, this.#world.delay(5));
    }
    wentOnline() {
        for (const run of this.#onOnline)
            this.later(() => this.#onOnline.has(run) && run(), this.#world.delay(5));
    }
    later(run, ms) {
        this.#world.clock.soon(ms, () => this.#run(run));
    }
    #run(run) {
        if (this.#state === "crashed")
            return;
        if (this.#missed)
            return void this.#missed.push(run);
        this.#world.running = this;
        run();
    }
    #made(write) {
        const made = this.#world.ledger.add(this, write);
        this.#own.add(made);
        this.witness.expect(made);
    }
    #dismissed(id) {
        const { failed, dead } = this.db.writes.get();
        const write = [...failed, ...dead].find((each) => each.id === id);
        if (!write || write.kind === "lost")
            return undefined;
        const made = this.#world.ledger.find(write);
        made.isDismissed = true;
        this.#world.log?.(`${this.name} dismisses #${made.serial}`);
        return write;
    }
    #leave(state) {
        this.#state = state;
        this.device.tabs = this.device.tabs.filter((tab) => tab !== this);
    }
    #host() {
        const world = this.#world;
        const { clock, random, network, ledger } = world;
        const later = inOrder((run) => this.later(run, world.delay(4)));
        const open = (user) => {
            if (this.#state === "crashed")
                return new Promise(() => { });
            this.user = user;
            this.seat = new Seat(this.device.lane(this.user), `${this.name}.${this.#seats.length}`, {
                later,
                disk: (run) => this.device.disk(() => this.#losesSaves || run()),
                copy: ledger.copy,
                hearsOfTheft: () => random.chance(0.5),
                saved: (queue) => ledger.saved(user, queue),
            });
            this.#seats.push(this.seat);
            return this.seat.open();
        };
        return {
            network: {
                post: (...request) => (this.#state === "crashed" ? () => { } : network.post(this, ...request)),
            },
            storage: { open, wipe: () => Promise.reject(new Error("the simulator cannot wipe a disk")) },
            now: () => clock.now,
            after: (ms, run) => {
                let isDue = true;
                const cancel = clock.timer(ms, () => this.#run(() => isDue && run()));
                return () => {
                    isDue = false;
                    cancel();
                };
            },
            onOnline: (run) => {
                this.#onOnline.add(run);
                return () => this.#onOnline.delete(run);
            },
            randomBytes: (count) => random.bytes(count),
            report: (error) => world.threw(error),
        };
    }
}
