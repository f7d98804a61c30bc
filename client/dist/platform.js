import { memoryStorage } from "./storage.js";
/** The host that browsers and Node provide. */
export function platformHost(url) {
    if (typeof url !== "string")
        throw new TypeError("connect: url must be a string");
    const base = new URL(url.replace(/\/*$/, "/"), globalThis.location?.href);
    if (!/^https?:$/.test(base.protocol))
        throw new TypeError("connect: url must start with http:// or https://");
    return {
        network: {
            post(path, token, body, listener) {
                const abort = new AbortController();
                const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
                let finished = false;
                void relay(new URL(path, base), { method: "POST", headers, body, signal: abort.signal }, listener, () => {
                    finished = true;
                });
                // Aborting is not free, even when there is nothing left to stop.
                return () => finished || abort.abort();
            },
        },
        storage: memoryStorage(),
        now: Date.now,
        after(ms, run) {
            const timer = setTimeout(run, ms);
            return () => clearTimeout(timer);
        },
        onOnline(run) {
            globalThis.addEventListener?.("online", run);
            return () => globalThis.removeEventListener?.("online", run);
        },
        randomBytes: (count) => crypto.getRandomValues(new Uint8Array(count)),
        report: (error) => console.error(error),
    };
}
async function relay(url, request, listener, finish) {
    const cancelled = () => request.signal?.aborted;
    let problem;
    try {
        const response = await fetch(url, request);
        if (!cancelled())
            listener.head(response.status);
        const reader = response.body?.getReader();
        const decoder = new TextDecoder();
        while (reader) {
            const { value } = await reader.read();
            if (!value || cancelled())
                break;
            listener.text(decoder.decode(value, { stream: true }));
        }
        finish();
    }
    catch (error) {
        // Node's message is the same for every cause.
        const { message, cause } = error;
        problem = (cause instanceof Error && cause.message) || message;
    }
    if (!cancelled())
        listener.end(problem);
}
