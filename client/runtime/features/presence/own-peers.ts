import type { Core } from "../../core/internals.js";
import type { Cancel } from "../../host/host.js";
import type { Call } from "../../schema/call.js";
import type { Session } from "../../session/session.js";
import { hex } from "../../values/text.js";
import type { OwnPeer } from "./sender.js";
import { type SentPeer, SessionRooms } from "./session-rooms.js";

const THROTTLE_MS = 100;

/** The peers that one client shows. They outlast a lost connection, but not a change of user. */
export class OwnPeers {
  readonly #core: Core;
  /** Begins the id of each. */
  readonly #prefix: string;
  readonly #own = new Map<string, OwnPeer>();
  #made = 0;
  #rooms: SessionRooms | undefined;
  #stopThrottle: Cancel | undefined;
  #isOwed = false;

  constructor(core: Core) {
    this.#core = core;
    this.#prefix = hex(core.host.randomBytes(6));
    const stopped = () => {
      this.#stopThrottle?.();
      this.#stopThrottle = undefined;
      this.#own.clear();
      this.#rooms?.close();
      this.#rooms = undefined;
    };
    const started = (session: Session) => {
      this.#rooms = new SessionRooms(core, session, [...this.#own.values()]);
    };
    core.observers.add({ started, stopped, heard: (event, scopes) => this.#rooms?.heard(event, scopes) });
    core.closers.add(stopped);
    const session = core.session;
    if (session) started(session);
  }

  newId(): string {
    return this.#prefix + (++this.#made).toString(16);
  }

  peers(call: Call): SentPeer[] {
    return this.#rooms?.peers(call).filter(([, id]) => !id.startsWith(this.#prefix)) ?? [];
  }

  /** The first change after a pause goes at once, and the last of a burst always goes. */
  set(peer: OwnPeer): void {
    if (this.#own.get(peer.id)?.json === peer.json) return;
    this.#own.set(peer.id, peer);
    this.#isOwed = true;
    if (!this.#stopThrottle) this.#throttle();
  }

  leave(id: string): void {
    if (this.#own.delete(id)) this.#show();
  }

  #throttle(): void {
    this.#stopThrottle = undefined;
    if (!this.#isOwed || !this.#own.size) return;
    this.#stopThrottle = this.#core.host.after(THROTTLE_MS, () => this.#throttle());
    this.#show();
  }

  #show(): void {
    this.#isOwed = false;
    this.#rooms?.show([...this.#own.values()]);
  }
}
