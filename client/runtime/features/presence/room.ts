import type { Core } from "../../core/internals.js";
import type { IncludingQuery } from "../../replica/view.js";
import { bind, type Call } from "../../schema/call.js";
import type { Params, Row } from "../../schema/schema.js";
import { byteLength } from "../../values/text.js";
import type { Peer, Room } from "./api.js";
import { OwnPeers } from "./own-peers.js";
import type { SentPeer } from "./session-rooms.js";
import { decode, encode, type Fields } from "./state.js";

const MAX_STATE_BYTES = 1024;

const ownPeersOf = new WeakMap<Core, OwnPeers>();

/** The rooms of one live query, by its arguments. */
export function rooms(core: Core, name: string, params: Params, fields: Fields): (args?: unknown) => Room<Row> {
  const ownPeers = ownPeersOf.get(core) ?? new OwnPeers(core);
  ownPeersOf.set(core, ownPeers);
  const decoded = new WeakMap<SentPeer, Peer<Row>>();

  /** Calls that differ only in their limits are one query on the stream. */
  const onStream = (call: Call) => (core.schema.queries[name] as IncludingQuery | undefined)?.shared?.(call) ?? call;

  function peer(sent: SentPeer): Peer<Row> {
    const [user, id, state] = sent;
    const known = decoded.get(sent) ?? { id, user, state: decode(fields, state as Row) };
    decoded.set(sent, known);
    return known;
  }

  function retain(call: Call): () => void {
    core.assertOpen();
    return core.activeQueries.retain(call);
  }

  function join(call: Call, first: unknown) {
    const id = ownPeers.newId();
    let hasLeft = false;
    let wasTooLarge = false;
    const set = (state: unknown) => {
      const json = encode(name, fields, state);
      const size = byteLength(json);
      if (size > MAX_STATE_BYTES && !wasTooLarge) {
        core.host.report(`${name}: a state of ${size} bytes was dropped, since the limit is ${MAX_STATE_BYTES}`);
      }
      wasTooLarge = size > MAX_STATE_BYTES;
      if (!hasLeft && !wasTooLarge) ownPeers.set({ call: onStream(call).json, id, json });
    };
    core.assertOpen();
    set(first);
    const release = retain(call);
    const leave = () => {
      if (hasLeft) return;
      hasLeft = true;
      ownPeers.leave(id);
      release();
    };
    return { set, leave };
  }

  return (args) => {
    const call = bind(name, params, args);
    let last: readonly Peer<Row>[] = [];
    const get = () => {
      const now = ownPeers.peers(onStream(call)).map(peer);
      if (now.length !== last.length || now.some((each, at) => each !== last[at])) last = now;
      return last;
    };
    return { ...core.publisher.readable(get, () => retain(call)), join: (state = {}) => join(call, state) };
  };
}
