// The queue's database. A lane is the queue of the tabs that have the same generated client, share link and claims.
import { within } from "./database.js";
/**
 * `lanes` has each lane's numbering under its name, `records` its writes under `[lane, id]`, and `inbox` those that
 * are not numbered yet under `[lane, key]`. `fences` has `[lane, term]` for each term that is over.
 */
export const FORMAT = { version: 2, stores: ["lanes", "records", "inbox", "fences"], durability: "strict" };
/** With `ending`, it fences that term in the same transaction, and fails if another tab already has. */
export async function readLane(database, lane, ending) {
    const mode = ending === undefined ? "readonly" : "readwrite";
    const read = await database.transact(mode, (...[lanes, records, inbox, fences]) => {
        if (ending !== undefined)
            fences.add(ending, [lane, ending]);
        return {
            numbering: lanes.get(lane),
            records: records.getAll(within(lane)),
            inbox: inbox.getAll(within(lane)),
            fences: fences.getAll(within(lane)),
        };
    });
    return {
        queue: read.numbering.result && { ...read.numbering.result, records: read.records.result },
        submitted: read.inbox.result,
        term: (read.fences.result.at(-1) ?? 0) + 1,
        fences: read.fences.result.length,
    };
}
export async function listLanes(database) {
    const [numbered, submitted] = await database.transact("readonly", (...[lanes, , inbox]) => {
        return [lanes.getAllKeys(), inbox.getAllKeys()];
    });
    return new Set([...numbered.result, ...submitted.result.map(([lane]) => lane)]);
}
/** All of a lane's writes as one queue, with the submitted ones last. */
export function asOrphan({ queue, submitted }) {
    const { client = crypto.randomUUID(), settled = 0, records = [] } = queue ?? {};
    const lastId = records.at(-1)?.id ?? 0;
    const rest = submitted.map(({ perishable: _, ...write }, at) => ({ ...write, id: lastId + at + 1 }));
    return { client, settled, records: [...records, ...rest] };
}
export function deleteLane(lane, ...[lanes, ...others]) {
    lanes.delete(lane);
    for (const store of others)
        store.delete(within(lane));
}
