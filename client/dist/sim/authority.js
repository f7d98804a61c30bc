import { spawn } from "node:child_process";
import { env, nextTick } from "node:process";
/** A conversation with `shiprel::authority`, which stands for Postgres and the fanout in any number of worlds. */
export class Authority {
    #child;
    #closed;
    /** The answers come in the order of the requests. */
    #askers = [];
    #unsent = "";
    #unread = "";
    #failure;
    #worlds = 0;
    constructor(model) {
        const ship = env.SHIP ?? "ship";
        this.#child = spawn(ship, ["test", "--authority"], { stdio: ["pipe", "pipe", "inherit"] });
        this.#child.stdout.setEncoding("utf8").on("data", (text) => this.#read(text));
        // The pipe breaks only when the process has ended, which the two events below tell of.
        this.#child.stdin.on("error", () => { });
        this.#child.on("error", (cause) => {
            this.#fail(new Error(`cannot run "${ship}": put ship on the PATH, or its path in SHIP`, { cause }));
        });
        this.#closed = new Promise((resolve) => this.#child.on("close", resolve));
        void this.#closed.then(() => this.#fail(new Error("the simulation is over, or its authority has failed")));
        this.#child.stdin.write(`${model}\n`);
    }
    newWorld() {
        return ++this.#worlds;
    }
    /** Gives the world's last commit and the answer. `request` is JSON. The requests of one tick share a write. */
    ask(world, seed, now, request) {
        if (this.#failure)
            return Promise.reject(this.#failure);
        if (!this.#unsent)
            nextTick(() => this.#flush());
        this.#unsent += `[${world},${seed},${now},${request.replaceAll("\n", " ")}]\n`;
        return new Promise((resolve, reject) => this.#askers.push({ resolve, reject }));
    }
    close() {
        this.#flush();
        this.#child.stdin.end();
        return this.#closed;
    }
    #flush() {
        if (this.#unsent)
            this.#child.stdin.write(this.#unsent);
        this.#unsent = "";
    }
    #read(text) {
        const lines = (this.#unread + text).split("\n");
        this.#unread = lines.pop();
        for (const line of lines) {
            const answer = JSON.parse(line);
            const asker = this.#askers.shift();
            if (Array.isArray(answer))
                asker?.resolve(answer);
            else
                asker?.reject(Object.assign(new Error(answer.message), answer));
        }
    }
    #fail(error) {
        this.#failure ??= error;
        for (const asker of this.#askers.splice(0))
            asker.reject(this.#failure);
    }
}
