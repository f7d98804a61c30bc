import type { Core } from "../../core/internals.js";
import type { PresenceEvent } from "../../protocol/messages.js";
import type { Call } from "../../schema/call.js";
import type { Session } from "../../session/session.js";
import type { GroupTabs } from "../../tabs/messages.js";
import type { Numbered } from "../../transport/reader.js";
import { identical } from "../../values/type.js";
import { type OwnPeer, Sender } from "./sender.js";

/** A user, an id and a state. Without a state, the peer has gone. */
export type SentPeer = NonNullable<PresenceEvent["peers"]>[number];

interface Changes extends Pick<PresenceEvent, "all"> {
  readonly peers: readonly SentPeer[];
}

/** What tabs tell each other. Each keeps all of it, so any can lead next. */
interface Note {
  readonly tab: string;
  /** The last in which the tab led. One that thaws may speak of its stream before it knows that it is deposed. */
  readonly term: number;
  /** The peers that the tab shows. */
  readonly own?: readonly OwnPeer[];
  /** The tab has just opened, and asks for all that it has missed. */
  readonly isNew?: true;
  /** The tab has the stream, which has this seat. */
  readonly seat?: string;
  readonly rooms?: readonly (readonly [call: string, Changes])[];
}

/** One session's rooms, which the tab that has the stream hears and speaks in for all the tabs. */
export class SessionRooms {
  readonly #core: Core;
  readonly #session: Session;
  readonly #tab: string;
  readonly #sender: Sender;
  /** By the JSON of the call, then by user and id. */
  readonly #rooms = new Map<string, Map<string, SentPeer>>();
  readonly #shown = new Map<string, readonly OwnPeer[]>();
  readonly #stopPruning: () => void;
  #term = 0;
  #isClosed = false;

  constructor(core: Core, session: Session, own: readonly OwnPeer[]) {
    const { tabs } = session.store;
    this.#core = core;
    this.#session = session;
    this.#tab = tabs?.id ?? "";
    this.#sender = new Sender(core, session.cache, () => [...this.#shown.values()].flat());
    this.#shown.set(this.#tab, own);
    this.#stopPruning = core.publisher.readable(() => this.#prune()).subscribe(() => {});
    (tabs as GroupTabs | undefined)?.listen(
      (message) => message.type === "presence" && !this.#isClosed && this.#receive(message.note as Note),
    );
    this.#post({ own, isNew: true });
  }

  peers(call: Call): SentPeer[] {
    const room = this.#rooms.get(call.json);
    return room && this.#isOpen(call.json) ? [...room.values()] : [];
  }

  show(own: readonly OwnPeer[]): void {
    this.#shown.set(this.#tab, own);
    this.#post({ own });
    this.#sender.send();
  }

  heard(event: PresenceEvent, scopes: Numbered): void {
    if (event.seat !== undefined) {
      this.#post({ seat: event.seat });
      this.#sender.attach(event.seat, scopes);
      return;
    }
    const call = scopes.get(event.query as number)?.call;
    // The stream may have gained this room since its seat was named.
    if ("all" in event) this.#sender.send();
    if (call && "full" in event) this.#core.host.report(`${call.name}: the room is full, so a peer is not shown`);
    else if (call) this.#spread(call.json, event as Changes);
  }

  close(): void {
    this.#isClosed = true;
    this.#stopPruning();
    this.#shown.delete(this.#tab);
    this.#post({ own: [] });
    this.#sender.close();
  }

  #receive({ tab, term, own, isNew, seat, rooms }: Note): void {
    this.#term = Math.max(this.#term, term, this.#session.store.tabs?.lead?.term ?? 0);
    if (seat && term === this.#term) this.#sender.detach(seat);
    if (own) {
      if (!this.#shown.has(tab)) this.#session.store.tabs?.onGone(tab, () => this.#forget(tab));
      this.#shown.set(tab, own);
      this.#sender.send();
    }
    if (isNew) {
      const { seat } = this.#sender;
      const all = [...this.#rooms].map(([call, room]) => [call, { all: true, peers: [...room.values()] }] as const);
      this.#post({ own: this.#shown.get(this.#tab), ...(seat && { seat, rooms: all }) });
    }
    if (!rooms || term < this.#term) return;
    for (const [call, changes] of rooms) this.#apply(call, changes);
    this.#core.publisher.publish();
  }

  #forget(tab: string): void {
    this.#shown.delete(tab);
    this.#sender.send();
  }

  #isOpen(json: string): boolean {
    const { role, cache } = this.#session;
    return role.connection.state !== "lost" && cache.count({ json } as Call) > 0;
  }

  /** Peers go from memory with the room's row, or with the stream that kept them true. */
  #prune(): void {
    for (const call of this.#sender.seat ? this.#rooms.keys() : []) {
      if (!this.#isOpen(call)) this.#spread(call, { all: true, peers: [] });
    }
  }

  #spread(call: string, changes: Changes): void {
    this.#apply(call, changes);
    this.#post({ rooms: [[call, changes]] });
  }

  #apply(call: string, { all, peers }: Changes): void {
    const room = this.#rooms.get(call) ?? new Map<string, SentPeer>();
    const named = new Map(peers.map((peer) => [JSON.stringify(peer.slice(0, 2)), peer]));
    for (const key of all ? room.keys() : []) if (!named.has(key)) room.delete(key);
    for (const [key, peer] of named) {
      if (!peer[2]) room.delete(key);
      else if (!identical(room.get(key), peer)) room.set(key, peer);
    }
    if (room.size) this.#rooms.set(call, room);
    else this.#rooms.delete(call);
  }

  #post(note: Omit<Note, "tab" | "term">): void {
    const { tabs } = this.#session.store;
    tabs?.post({ type: "presence", note: { ...note, tab: this.#tab, term: tabs.lead?.term ?? 0 } });
  }
}
