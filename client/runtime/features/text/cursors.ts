import type { Row } from "../../schema/schema.js";
import type { Peer, Presence, Room } from "../presence/api.js";
import type { EditBuffer } from "./edit-buffer.js";
import { after, type Edits, opIn } from "./edits.js";
import { endOf, follow, KEEP, type Op } from "./op.js";

/** A selection that stays put is said again this often, so that a newcomer has the edits that followed it. */
const REFRESH_REVS = 64;

/** Positions in one version of the document. */
interface Place extends Row {
  readonly author: string | null;
  readonly rev: number;
  readonly anchor: number;
  readonly head: number;
}

/** The selections in one document. Each is told as of a confirmed version, and whoever hears moves it on from there. */
export class Cursors {
  readonly room: Room<Row>;
  readonly #author: string;
  readonly #places = new WeakMap<Peer<Row>, Place>();
  /** In this tab's document. */
  #own: readonly [number, number] | undefined;
  #me: Presence<Row> | undefined;
  #toldAt: number | undefined;

  constructor(room: Room<Row>, author: string) {
    this.room = room;
    this.#author = author;
  }

  select(selection?: readonly [anchor: number, head: number]): void {
    if (String(selection) !== String(this.#own)) this.#toldAt = undefined;
    this.#own = selection;
    if (selection) return;
    this.#me?.leave();
    this.#me = undefined;
  }

  follow(op: Op, isOwn: boolean): void {
    if (!this.#own) return;
    this.#own = [follow(this.#own[0], op, isOwn), follow(this.#own[1], op, isOwn)];
    if (isOwn) this.#toldAt = undefined;
  }

  /** While the buffer has edits, no confirmed version is this tab's document. */
  tell({ isIdle, base: { rev } }: EditBuffer): void {
    if (!this.#own || !isIdle || (this.#toldAt !== undefined && Math.abs(rev - this.#toldAt) < REFRESH_REVS)) return;
    const place: Place = { author: this.#author, rev, anchor: this.#own[0], head: this.#own[1] };
    this.#toldAt = rev;
    if (this.#me) this.#me.set(place);
    else this.#me = this.room.join(place);
  }

  /** The others' selections, as positions in the buffer's document. */
  list(edits: Edits, local: EditBuffer): (Peer<Row> & Pick<Place, "anchor" | "head">)[] {
    const peers = this.room.get().filter(({ state }) => ![state.rev, state.anchor, state.head].includes(null));
    const pending = peers.length ? local.pending : [];
    return peers.map((peer) => {
      let place = this.#places.get(peer) ?? (peer.state as Place);
      const unseen = after(edits, { rev: place.rev });
      for (const edit of typeof unseen === "string" ? [] : unseen) {
        if (edit.rev > local.base.rev) break;
        const op = opIn(edit);
        const [anchor, head] = [place.anchor, place.head].map((position) => follow(position, op)) as [number, number];
        // Whoever types is where they have typed.
        const end =
          place.author && edit.id.startsWith(place.author) && op.some(({ verb }) => verb !== KEEP) && endOf(op);
        place = {
          ...place,
          rev: edit.rev,
          ...(typeof end === "number" ? { anchor: end, head: end } : { anchor, head }),
        };
      }
      this.#places.set(peer, place);
      return { ...peer, anchor: follow(place.anchor, pending), head: follow(place.head, pending) };
    });
  }
}
