// Carries the rows that a server rendered to the browser.
import { insides } from "./facade.js";
import { parseObject } from "./protocol.js";
import { CallFailed } from "./states.js";
import { confirmedCells } from "./storage.js";
const VERSION = 1;
/**
 * Waits until `queries` are current, and gives their rows as text that is safe inside a `script` element. Until the
 * caller next awaits, the queries show exactly those rows. It rejects with `CallFailed` if one of them cannot load.
 */
export async function snapshot(db, queries) {
    const inside = insides.get(db);
    if (!inside || !queries.length || !queries.every((query) => inside.calls.has(query))) {
        throw new TypeError("snapshot: expected a client, and a list of its queries");
    }
    let wake = () => { };
    const changed = () => wake();
    const stops = queries.map((query) => query.subscribe(changed));
    inside.closers.add(changed);
    try {
        for (;;) {
            // Nothing else is ready to run at the start of a timer, so no commit comes before the caller goes on.
            await new Promise((resolve) => inside.host.after(0, resolve));
            const values = queries.map((query) => query.get());
            const closed = values.some(({ state }) => state === "idle") && {
                code: "closed",
                message: "the client is closed",
            };
            const failure = closed || values.find((value) => "failure" in value)?.failure;
            if (failure)
                throw new CallFailed(failure);
            const holdings = inside.session()?.holdings;
            if (holdings?.head && values.every(({ state }) => state === "success")) {
                const wanted = new Set(queries.map((query) => inside.calls.get(query)?.json));
                const scopes = holdings.views().flatMap((view) => (wanted.has(view.call.json) ? view.scopes : []));
                const { cursor, asOf } = holdings.head;
                const rows = scopes.map((scope) => [scope.call.json, scope.layout, confirmedCells(scope)]);
                const text = { version: VERSION, user: holdings.user, cursor, asOf, scopes: rows };
                return JSON.stringify(text).replaceAll("<", "\\u003c");
            }
            await new Promise((resolve) => {
                wake = resolve;
            });
        }
    }
    finally {
        inside.closers.delete(changed);
        for (const stop of stops)
            stop();
    }
}
/** Reads what `snapshot` gave, for the `snapshot` option of `connect`. One of another release is of no use, and gives nothing. */
export function hydrate(text) {
    const read = parseObject(text);
    if (typeof read?.version !== "number")
        throw new TypeError("hydrate: expected the text that snapshot gave");
    if (read.version !== VERSION)
        return undefined;
    const { user, cursor, asOf, scopes } = read;
    const seeds = scopes.map(([json, layout, rows]) => [
        json,
        { cursor, layout, rows: new Map(rows.map((cells, at) => [at, { cells }])) },
    ]);
    const saved = { user, head: { cursor, asOf, client: "", settled: Infinity }, seeds };
    return saved;
}
