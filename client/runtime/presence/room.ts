import { bind, type Call } from "../call.js";
import type { Inside } from "../facade.js";
import type { Params, Row } from "../schema.js";
import { byteLength } from "../text.js";
import type { Peer, Room } from "./api.js";
import { Attendance } from "./attendance.js";
import type { SentPeer } from "./lobby.js";
import { decode, encode, type Fields } from "./state.js";

const MAX_STATE_BYTES = 1024;

const attendances = new WeakMap<Inside, Attendance>();

/** The rooms of one live query, by its arguments. */
export function rooms(core: Inside, name: string, params: Params, fields: Fields): (args?: unknown) => Room<Row> {
  const attendance = attendances.get(core) ?? new Attendance(core);
  attendances.set(core, attendance);
  const decoded = new WeakMap<SentPeer, Peer<Row>>();

  function peer(sent: SentPeer): Peer<Row> {
    const [user, id, state] = sent;
    const known = decoded.get(sent) ?? { id, user, state: decode(fields, state as Row) };
    decoded.set(sent, known);
    return known;
  }

  function retain(call: Call): () => void {
    core.assertOpen();
    return core.watches.retain(call);
  }

  function join(call: Call, first: unknown) {
    const id = attendance.newId();
    let hasLeft = false;
    let wasTooLarge = false;
    const set = (state: unknown) => {
      const json = encode(name, fields, state);
      const size = byteLength(json);
      if (size > MAX_STATE_BYTES && !wasTooLarge) {
        core.host.report(`${name}: a state of ${size} bytes was dropped, since the limit is ${MAX_STATE_BYTES}`);
      }
      wasTooLarge = size > MAX_STATE_BYTES;
      if (!hasLeft && !wasTooLarge) attendance.set({ call: call.json, id, json });
    };
    core.assertOpen();
    set(first);
    const release = retain(call);
    const leave = () => {
      if (hasLeft) return;
      hasLeft = true;
      attendance.leave(id);
      release();
    };
    return { set, leave };
  }

  return (args) => {
    const call = bind(name, params, args);
    let last: readonly Peer<Row>[] = [];
    const get = () => {
      const now = attendance.peers(call).map(peer);
      if (now.length !== last.length || now.some((each, at) => each !== last[at])) last = now;
      return last;
    };
    return { ...core.publisher.readable(get, () => retain(call)), join: (state = {}) => join(call, state) };
  };
}
