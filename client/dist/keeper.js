import { CallFailed } from "./states.js";
/** `db.storage`. A pin keeps its query as a subscriber would. */
export function keeper(schema, inside) {
    const { publisher, watches, calls, session } = inside;
    const retained = new Map();
    const waiting = [];
    const wake = () => waiting.splice(0).map((run) => run());
    const nobodys = memoryShelf();
    let shelf = nobodys;
    function retainPins() {
        const before = new Map(retained);
        retained.clear();
        for (const call of shelf.contents.pinned) {
            // A pin may be that of a tab with other code.
            if (!Object.hasOwn(schema.queries, call.name))
                continue;
            retained.set(call.json, before.get(call.json) ?? watches.retain(call));
            before.delete(call.json);
        }
        for (const release of before.values())
            release();
    }
    async function opened() {
        for (inside.assertOpen(); !session(); inside.assertOpen())
            await new Promise((run) => waiting.push(run));
        return session();
    }
    async function setPin(query, isPinned) {
        // The items of `pinned` are calls.
        const call = calls.get(query) ?? (!isPinned && "json" in query && query);
        if (!call)
            throw new TypeError("storage: expected a query of this client");
        await opened();
        await shelf.setPin(call, isPinned).catch((error) => {
            throw new CallFailed({ code: "storage", message: String(error) });
        });
    }
    inside.closers.add(wake);
    inside.observers.add({
        started(started) {
            shelf = started.store.shelf ?? memoryShelf();
            shelf.onChange = () => {
                if (session() !== started)
                    return;
                retainPins();
                publisher.publish();
            };
            retainPins();
            wake();
        },
        stopped() {
            shelf = nobodys;
            for (const release of retained.values())
                release(true);
            retained.clear();
        },
    });
    return {
        ...publisher.readable(() => shelf.contents),
        pin: (query) => setPin(query, true),
        unpin: (query) => setPin(query, false),
        async usage() {
            const { store, holdings } = await opened();
            const held = store.durable ? holdings.views().filter(({ isLoaded }) => isLoaded) : [];
            const queries = held.map(({ call }) => ({ name: call.name, args: call.args, rows: holdings.count(call) }));
            return { ...(await shelf.space()), queries };
        },
    };
}
function memoryShelf() {
    const shelf = {
        contents: { pinned: [], evictions: [] },
        onChange() { },
        async setPin(call, isPinned) {
            const others = shelf.contents.pinned.filter(({ json }) => json !== call.json);
            shelf.contents = { pinned: isPinned ? [...others, call] : others, evictions: [] };
            shelf.onChange();
        },
        space: async () => ({ bytes: 0, quota: 0, persisted: false }),
    };
    return shelf;
}
