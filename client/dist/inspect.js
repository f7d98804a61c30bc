/** Counts what a client does, and makes the function that reports it. */
export function inspector({ host, observers, watches, session }, keeper) {
    const writes = { accepted: 0, request: 0, server: 0 };
    let refused = 0;
    let lag_ms;
    observers.add({
        made: ({ kind }) => writes[kind]++,
        ended({ kind, now }, outcome) {
            if (!("code" in outcome))
                lag_ms = host.now() - Date.parse(now);
            else if (kind === "accepted" && outcome.code === "refused")
                refused++;
        },
    });
    return () => {
        const holdings = session()?.holdings;
        const pinned = keeper.get().pinned;
        const queries = watches.calls().map((call) => ({
            name: call.name,
            args: call.args,
            state: watches.get(call).state,
            rows: holdings?.count(call) ?? 0,
            pinned: pinned.some(({ json }) => json === call.json),
        }));
        return { queries, writes: { ...writes }, demotions: refused + (holdings?.replica.demotions ?? 0), lag_ms };
    };
}
