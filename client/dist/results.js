// The functions that only the server can run: `server` mutations and fetches.
import { bind } from "./call.js";
import { exchange } from "./exchange.js";
import { isTokenError, parseObject } from "./protocol.js";
import { CallFailed } from "./states.js";
export function server(signature, contract) {
    const promise = (start) => resultOf(signature, start);
    return { kind: "server", contract, params: signature.params, checks: [], ops: () => [], onlineOnly: true, promise };
}
export function fetched(signature) {
    return (core, name, args) => resultOf(signature, (waiter) => {
        core.assertSignedIn();
        post(core, bind(name, signature.params, args).json, waiter);
    });
}
export function post(core, body, waiter, isRetry = false) {
    let answer = "";
    const { fail } = exchange(core, {
        path: "v1/fetch",
        body,
        text: (chunk) => {
            answer += chunk;
        },
        end(error) {
            core.closers.delete(close);
            if (error && isTokenError(error) && !isRetry)
                return post(core, body, waiter, true);
            const { rows } = (parseObject(answer) ?? {});
            waiter(error ?? rows ?? { code: "network", message: "the answer has no rows" });
        },
    });
    const close = () => fail({ code: "closed", message: "the client was closed before the answer came" });
    core.closers.add(close);
}
async function resultOf({ columns, many, scalar }, start) {
    const outcome = await new Promise(start);
    if ("code" in outcome)
        throw new CallFailed(outcome);
    if (!columns.length)
        return undefined;
    const rows = outcome.map((cells) => {
        if (cells.length < columns.length) {
            throw new CallFailed({ code: "schema_changed", message: "the function ran, but its result has other columns" });
        }
        const fields = columns.map(([name, { read }], at) => {
            const cell = cells[at];
            return [name, read && cell !== null ? read(cell) : cell];
        });
        return scalar ? fields[0]?.[1] : Object.fromEntries(fields);
    });
    return many ? rows : (rows[0] ?? null);
}
