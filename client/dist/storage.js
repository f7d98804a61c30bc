// Where a user's replica and queue outlive the session that made them.
/** Whether a scope is a step of its query's includes. The JSON of any other ends with that of its arguments. */
export function isIncluded({ call }) {
    return call.json.endsWith('"}');
}
export function confirmedCells({ rows }) {
    return Array.from(rows.values(), ({ cells }) => cells).filter((cells) => cells !== undefined);
}
/** The events that replace a scope's rows with these. */
export function asEvents(saved) {
    if (!saved.layout)
        return [];
    return [
        { ...saved.layout, query: 0, buckets: 1, clear: [0] },
        { query: 0, put: confirmedCells(saved) },
    ];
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
