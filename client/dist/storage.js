// Where a user's replica and queue outlive the session that made them.
export function confirmedCells({ rows }) {
    return Array.from(rows.values(), ({ cells }) => cells).filter((cells) => cells !== undefined);
}
/** Lasts as long as the client. It shares the session's rows, since nothing in memory survives a torn commit. */
export function memoryStorage() {
    const stores = new Map();
    return {
        async open(owner) {
            const store = stores.get(owner) ?? memoryStore();
            stores.set(owner, store);
            return store;
        },
    };
}
function memoryStore() {
    let replica;
    let queue;
    const records = new Map();
    return {
        get replica() {
            return replica;
        },
        get queue() {
            return queue && { ...queue, records: [...records.values()] };
        },
        async saveReplica(saved) {
            replica = saved;
        },
        async saveQueue(saved, removed) {
            queue = saved;
            for (const record of saved.records)
                records.set(record.id, record);
            for (const id of removed)
                records.delete(id);
        },
    };
}
