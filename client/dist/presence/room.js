import { bind } from "../call.js";
import { byteLength } from "../text.js";
import { Attendance } from "./attendance.js";
import { decode, encode } from "./state.js";
const MAX_STATE_BYTES = 1024;
const attendances = new WeakMap();
/** The rooms of one live query, by its arguments. */
export function rooms(core, name, params, fields) {
    const attendance = attendances.get(core) ?? new Attendance(core);
    attendances.set(core, attendance);
    const decoded = new WeakMap();
    function peer(sent) {
        const [user, id, state] = sent;
        const known = decoded.get(sent) ?? { id, user, state: decode(fields, state) };
        decoded.set(sent, known);
        return known;
    }
    function retain(call) {
        core.assertOpen();
        return core.watches.retain(call);
    }
    function join(call, first) {
        const id = attendance.newId();
        let hasLeft = false;
        let wasTooLarge = false;
        const set = (state) => {
            const json = encode(name, fields, state);
            const size = byteLength(json);
            if (size > MAX_STATE_BYTES && !wasTooLarge) {
                core.host.report(`${name}: a state of ${size} bytes was dropped, since the limit is ${MAX_STATE_BYTES}`);
            }
            wasTooLarge = size > MAX_STATE_BYTES;
            if (!hasLeft && !wasTooLarge)
                attendance.set({ call: call.json, id, json });
        };
        core.assertOpen();
        set(first);
        const release = retain(call);
        const leave = () => {
            if (hasLeft)
                return;
            hasLeft = true;
            attendance.leave(id);
            release();
        };
        return { set, leave };
    }
    return (args) => {
        const call = bind(name, params, args);
        let last = [];
        const get = () => {
            const now = attendance.peers(call).map(peer);
            if (now.length !== last.length || now.some((each, at) => each !== last[at]))
                last = now;
            return last;
        };
        return { ...core.publisher.readable(get, () => retain(call)), join: (state = {}) => join(call, state) };
    };
}
