// Where unordered edits outlast their tab.
import { Database } from "../database.js";
import { Locks } from "../locks.js";
import { hex } from "../text.js";
const FORMAT = { version: 1, stores: ["sketches"], durability: "strict" };
/** For a store that is no disk, what the user's next session in this client finds. */
const remembered = new WeakMap();
/** One user's sketches. */
export class Sketchbook {
    #host;
    #adopt;
    #disk;
    #memory;
    /** The pages that this tab has, or is waiting for. */
    #known = new Set();
    #saves = new Set();
    constructor(host, store, adopt) {
        const name = store.name && `${store.name} sketches`;
        this.#host = host;
        this.#adopt = adopt;
        this.#disk = name
            ? { name, database: new Database(name, FORMAT, { cleared() { } }), locks: new Locks() }
            : undefined;
        this.#memory = remembered.get(store) ?? new Map();
        remembered.set(store, this.#memory);
    }
    newPage() {
        const id = hex(this.#host.randomBytes(12));
        return this.#page(id, this.#lock(id));
    }
    /** Adopts each sketch as soon as the tab that has it is gone. */
    async lookForOrphans() {
        const ids = (await this.#read((sketches) => sketches.getAllKeys())) ?? [...this.#memory.keys()];
        for (const id of ids.filter((id) => !this.#known.has(id))) {
            const locked = this.#lock(id);
            void locked.then(async (release) => {
                const sketch = release && ((await this.#read((sketches) => sketches.get(id))) ?? this.#memory.get(id));
                if (sketch)
                    this.#adopt(sketch, this.#page(id, locked));
                else
                    release?.();
            });
        }
    }
    async close() {
        await Promise.all(this.#saves);
        this.#disk?.database.close();
        await this.#disk?.locks.close();
    }
    async #lock(id) {
        this.#known.add(id);
        const release = this.#disk ? await this.#disk.locks.waitFor(`${this.#disk.name} ${id}`) : () => { };
        return release && (() => this.#known.delete(id) && release());
    }
    /** Saves that are asked for while one is under way share the next. */
    #page(id, locked) {
        let last = locked;
        let next;
        const save = (sketch) => {
            if (next)
                return next;
            const saving = last.then(async () => {
                next = undefined;
                await this.#write(id, sketch()).catch(this.#host.report);
                this.#saves.delete(saving);
            });
            this.#saves.add(saving);
            last = next = saving;
            return saving;
        };
        return { save, release: () => void last.then(() => locked).then((release) => release?.()) };
    }
    async #write(id, sketch) {
        const write = (sketches) => (sketch ? sketches.put(sketch, id) : sketches.delete(id));
        if (this.#disk)
            await this.#disk.database.transact("readwrite", write);
        else if (sketch)
            this.#memory.set(id, sketch);
        else
            this.#memory.delete(id);
    }
    async #read(read) {
        const { database } = this.#disk ?? {};
        if (database?.closed === false)
            return (await database.transact("readonly", read).catch(this.#host.report))?.result;
        return undefined;
    }
}
