// Where a user's replica and queue outlive the session that made them.
export function confirmedCells({ rows }) {
    return Array.from(rows.values(), ({ cells }) => cells).filter((cells) => cells !== undefined);
}
/** Lasts as long as the client. It shares the session's rows, since nothing in memory survives a torn commit. */
export function memoryStorage() {
    const users = new Map();
    return {
        async open(user, share) {
            const stores = users.get(user) ?? new Map();
            const store = stores.get(share) ?? memoryStore();
            users.set(user, stores.set(share, store));
            return store;
        },
        async wipe(user) {
            users.delete(user);
        },
    };
}
function memoryStore() {
    let replica;
    let queue;
    const records = new Map();
    return {
        durable: false,
        takeReplica: () => replica,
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
        onOrphan() { },
        async close() { },
    };
}
