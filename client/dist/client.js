import { facade } from "./facade.js";
import { history } from "./history.js";
import { inspector } from "./inspect.js";
import { opsOf } from "./inverse.js";
import { keeper } from "./keeper.js";
import { TabSession } from "./tab-session.js";
/** The whole client: with a disk and other tabs, where the host has them. */
export function createClient(schema, options, host) {
    const whole = { ...schema, opsOf: (steps) => opsOf(schema, steps) };
    const { api, inside } = facade(whole, options, host, { session: (context) => new TabSession(context).start() });
    const storage = keeper(schema, inside);
    return Object.assign(api, { history: history(schema, inside), storage, inspect: inspector(inside, storage) });
}
