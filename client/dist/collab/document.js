import { looksSame } from "../live.js";
import { Content } from "./content.js";
import { Courier } from "./courier.js";
import { Cursors } from "./cursors.js";
import { documentOf, headOf } from "./edits.js";
import { compose, filled, fromJson, opOf, remove } from "./op.js";
import { Pen } from "./pen.js";
import { Steps } from "./undo.js";
/** One row's text in this tab: what Postgres has ordered, under what has been typed here since. */
export class Document {
    binding;
    content = new Content();
    cursors;
    watchers = new Set();
    value = { state: "idle" };
    /** How many of the app's subscribers it has. */
    readers = 0;
    #newPage;
    #steps;
    /** That of the pen whose document `content` is. There is none until the rows are here. */
    #own;
    /** Those that only finish their work: a closed tab's, or one that is lost. */
    #others = [];
    #edits = [];
    /** What the last `TextState` was made of. */
    #shown;
    #version = 0;
    #isRefused = false;
    #tell = (splice) => {
        for (const watcher of this.watchers)
            watcher(splice);
    };
    /** `newPage` gives nothing while nobody is signed in. */
    constructor(binding, room, newPage) {
        this.binding = binding;
        this.cursors = new Cursors(room, binding.author);
        this.#newPage = newPage;
        this.#steps = new Steps(binding.core, (op) => this.#write(op));
    }
    get isLoaded() {
        return this.#own !== undefined && !this.#isRefused;
    }
    get hasWork() {
        return this.#others.length > 0 || this.#own?.pen.isIdle === false;
    }
    edit(op) {
        if (op.length)
            this.#steps.add(this.#write(op));
        this.binding.core.publisher.publishWrite();
    }
    select(selection) {
        this.cursors.select(selection);
        if (this.#own)
            this.cursors.tell(this.#own.pen);
    }
    others() {
        const { content } = this;
        const list = this.#own ? this.cursors.list(this.#edits, this.#own.pen) : [];
        return list.map(({ id, user, anchor, head }) => ({
            id,
            user,
            anchor: content.offsetOf(anchor),
            head: content.offsetOf(head),
        }));
    }
    adopt(sketch, page) {
        this.#others.push(new Courier(this.binding, new Pen(sketch), page));
    }
    /** Brings all up to date with the client's rows and queue. It is called at each publication. */
    refresh() {
        const synced = this.binding.edits();
        const isRefused = synced.state === "failure" && synced.failure.code === "query_refused";
        this.#isRefused = isRefused;
        if ("data" in synced || isRefused)
            this.#take("data" in synced ? synced.data : [], isRefused || synced.state === "success");
        const value = "data" in synced ? (this.#own ? { ...synced, data: this.#state() } : { state: "loading" }) : synced;
        if (!looksSame(this.value, value))
            this.value = value;
        return this.value;
    }
    /** Forgets its text. What is unsent stays on disk. */
    stop() {
        for (const courier of [this.#own, ...this.#others.splice(0)])
            courier?.stop();
        this.#own = undefined;
        this.#edits = [];
        this.cursors.select();
        this.#replace([]);
        this.value = { state: "idle" };
    }
    #take(edits, isCurrent) {
        this.#edits = edits;
        let own = this.#own;
        const isAbreast = own?.catchUp(edits, isCurrent, (op, isOutline) => this.#show(isOutline ? this.#filled(op) : op));
        if (own && isAbreast && isCurrent)
            own.proceed(edits);
        if (!own || own.isLost)
            own = this.#startOver(edits);
        if (own && isAbreast)
            this.cursors.tell(own.pen);
        for (const other of this.#others) {
            const hasAll = !other.isLost && other.catchUp(edits, isCurrent);
            if (hasAll && own?.pen.isIdle && own.pen.base.rev === other.pen.base.rev && !other.pen.isIdle) {
                own.stop();
                own = this.#own = other;
                this.#show(other.pen.pending);
            }
            if (isCurrent && (hasAll || other.isLost))
                other.proceed(edits);
            if (other !== own && other.pen.isIdle)
                other.stop();
        }
        if (this.#others.length)
            this.#others = this.#others.filter((other) => other !== own && !other.isStopped);
    }
    #startOver(edits) {
        if (this.#own)
            this.#others.push(this.#own);
        const page = this.#newPage();
        this.#own =
            page && new Courier(this.binding, new Pen({ base: headOf(edits), flight: undefined, buffer: [] }), page);
        if (page)
            this.#replace(documentOf(edits));
        return this.#own;
    }
    /** The op to the document that this tab's pen has now. */
    #filled(outline) {
        const now = compose(documentOf(this.#edits), this.#own?.pen.pending ?? []);
        return filled(outline, this.content.slice(0, this.content.length), now);
    }
    #replace(document) {
        this.#steps.clear();
        this.#show(compose(opOf([remove(this.content.size)]), document));
    }
    #show(op) {
        this.#apply(op, false);
        this.#steps.follow(op);
    }
    #write(op) {
        if (op.length)
            this.#own?.write(op);
        return this.#apply(op, true);
    }
    #apply(op, isOwn) {
        this.#version++;
        this.cursors.follow(op, isOwn);
        return this.content.apply(op, this.watchers.size ? this.#tell : undefined);
    }
    #state() {
        const [writes, is_saved] = [this.binding.failed(), !this.hasWork];
        const inputs = [this.#version, is_saved, writes, this.cursors.room.get()];
        if (!this.#shown?.inputs.every((input, at) => input === inputs[at])) {
            const typed = (op) => fromJson(op).reduce((all, { text }) => all + text, "");
            const failed = writes.map(({ id, args, failure }) => ({ id, text: typed(args.op), failure }));
            this.#shown = { inputs, data: { length: this.content.length, is_saved, failed } };
        }
        return this.#shown.data;
    }
}
