/** From the state that says least about the data to the one that says most. */
const STATES = ["failure", "idle", "loading", "stale", "refreshing", "success"];
export const Live = { derive };
function derive(given, fold) {
    const sources = [given].flat();
    if (!sources.length)
        throw new TypeError("Live.derive: there must be a source");
    let folded;
    let last;
    function get() {
        const values = sources.map((source) => source.get());
        const weakest = values.reduce((a, b) => (rank(b) < rank(a) ? b : a));
        let next = weakest;
        if ("data" in weakest) {
            const inputs = values.map((value) => value.data);
            if (!folded?.inputs.every((input, at) => Object.is(input, inputs[at]))) {
                folded = { inputs, data: fold(...inputs) };
            }
            next = { ...weakest, data: folded.data };
        }
        if (!last || !looksSame(last, next))
            last = next;
        return last;
    }
    function subscribe(listener) {
        let delivered;
        let waiting = sources.length;
        function deliver() {
            // Until it is subscribed to, a source is idle.
            if (waiting > 0)
                return;
            const value = get();
            if (value === delivered)
                return;
            delivered = value;
            listener(value);
        }
        const stops = sources.map((source) => {
            waiting--;
            return source.subscribe(deliver);
        });
        return () => {
            for (const stop of stops)
                stop();
        };
    }
    return { get, subscribe };
}
function rank({ state }) {
    return STATES.indexOf(state);
}
/** A heartbeat moves only `as_of`, which is no reason to draw again. */
export function looksSame(a, b) {
    return a.state === b.state && Object.is(a.data, b.data) && a.failure === b.failure;
}
