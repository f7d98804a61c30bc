import { after, opIn } from "./edits.js";
import { endOf, follow, KEEP } from "./op.js";
/** A selection that stays put is said again this often, so that a newcomer has the edits that followed it. */
const REFRESH_REVS = 64;
/** The selections in one document. Each is told as of a confirmed version, and whoever hears moves it on from there. */
export class Cursors {
    room;
    #author;
    #places = new WeakMap();
    /** In this tab's document. */
    #own;
    #me;
    #toldAt;
    constructor(room, author) {
        this.room = room;
        this.#author = author;
    }
    select(selection) {
        if (String(selection) !== String(this.#own))
            this.#toldAt = undefined;
        this.#own = selection;
        if (selection)
            return;
        this.#me?.leave();
        this.#me = undefined;
    }
    follow(op, isOwn) {
        if (!this.#own)
            return;
        this.#own = [follow(this.#own[0], op, isOwn), follow(this.#own[1], op, isOwn)];
        if (isOwn)
            this.#toldAt = undefined;
    }
    /** While the pen has edits, no confirmed version is this tab's document. */
    tell({ isIdle, base: { rev } }) {
        if (!this.#own || !isIdle || (this.#toldAt !== undefined && Math.abs(rev - this.#toldAt) < REFRESH_REVS))
            return;
        const place = { author: this.#author, rev, anchor: this.#own[0], head: this.#own[1] };
        this.#toldAt = rev;
        if (this.#me)
            this.#me.set(place);
        else
            this.#me = this.room.join(place);
    }
    /** The others' selections, as positions in the pen's document. */
    list(edits, pen) {
        const peers = this.room.get().filter(({ state }) => ![state.rev, state.anchor, state.head].includes(null));
        const pending = peers.length ? pen.pending : [];
        return peers.map((peer) => {
            let place = this.#places.get(peer) ?? peer.state;
            const unseen = after(edits, { rev: place.rev });
            for (const edit of typeof unseen === "string" ? [] : unseen) {
                if (edit.rev > pen.base.rev)
                    break;
                const op = opIn(edit);
                const [anchor, head] = [place.anchor, place.head].map((position) => follow(position, op));
                // Whoever types is where he has typed.
                const end = place.author && edit.id.startsWith(place.author) && op.some(({ verb }) => verb !== KEEP) && endOf(op);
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
