import type { Readable } from "../../api/client.js";

/** Somebody else in a room. It is the same object until its state changes. */
export interface Peer<State> {
  /** Tells apart the tabs and devices of one user. */
  readonly id: string;
  /** The `sub` claim of a token that the server has verified. */
  readonly user: string;
  readonly state: State;
}

/** The peers in a room, without this client's own. There are none while it is offline or cannot read the room's row. */
export interface Room<State, Given = State> extends Readable<readonly Peer<State>[]> {
  /** Shows a new peer there until it leaves. A field that is left out is null. */
  join(state?: Partial<Given>): Presence<Given>;
}

export interface Presence<Given> {
  /** Replaces the whole state. One of more than 1 KB is dropped, and the last one stays. */
  set(state: Partial<Given>): void;
  leave(): void;
}
