import { Backoff } from "./backoff.js";
import { exchange } from "./exchange.js";
import { isRejection, MAX_REQUEST_BYTES, MAX_WRITES_PER_REQUEST, parseObject, splice, } from "./protocol.js";
import { byteLength } from "./text.js";
/** Room for the fields around the writes, or around one call. */
const ENVELOPE_BYTES = 200;
/** Sends the queue in order, one request at a time. It settles nothing: only the stream does. */
export class Writer {
    #link;
    #queue;
    #owner;
    #backoff;
    #inFlight;
    /** The last write that the server has said it has. */
    #answered = 0;
    #batchLimit = MAX_WRITES_PER_REQUEST;
    #closed = false;
    constructor(link, queue, owner) {
        this.#link = link;
        this.#queue = queue;
        this.#owner = owner;
        this.#backoff = new Backoff(link);
    }
    send() {
        if (this.#inFlight || this.#backoff.waiting || this.#closed || this.#owner.isHeld())
            return;
        const { client, settled, acknowledged } = this.#queue;
        const first = Math.max(this.#answered, settled) + 1;
        const writes = this.#batch(first);
        if (!writes.length)
            return;
        const list = writes.map(({ json, ref: id, contract, kind }) => splice(json, JSON.stringify({ id, contract, kind })));
        let answer = "";
        this.#inFlight = exchange(this.#link, {
            path: "v1/mutate",
            body: `{"client":${JSON.stringify(client)},"first":${first},"acknowledged":${acknowledged},"writes":[${list}]}`,
            text: (chunk) => {
                answer += chunk;
            },
            end: (error) => {
                this.#inFlight = undefined;
                const problem = error ?? this.#accept(answer, first);
                if (problem)
                    this.#failed(problem, { first, writes, confirmed: settled });
                this.send();
            },
        });
    }
    /** Sends again all that is unsettled, which a server that has been restored may have lost. */
    rewind() {
        this.#answered = 0;
        this.#backoff.cancel();
        this.send();
    }
    /** Forgets the request in flight, whose numbers no longer mean anything. */
    reset() {
        this.#inFlight?.cancel();
        this.#inFlight = undefined;
        this.rewind();
    }
    close() {
        this.#closed = true;
        this.reset();
    }
    #batch(first) {
        const writes = [];
        for (let bytes = ENVELOPE_BYTES; writes.length < this.#batchLimit;) {
            const write = this.#queue.sendable(first + writes.length);
            if (!write || (write.perishable && !this.#owner.isConnected()))
                break;
            bytes += byteLength(write.json) + (write.contract?.length ?? 0) + ENVELOPE_BYTES;
            if (bytes > MAX_REQUEST_BYTES && writes.length)
                break;
            write.perishable = false;
            writes.push(write);
        }
        return writes;
    }
    #accept(answer, first) {
        const { settled = 0 } = (parseObject(answer) ?? {});
        return settled >= first ? this.#advance(settled) : { code: "network", message: "the answer settles nothing" };
    }
    #advance(settled) {
        this.#answered = settled;
        this.#backoff.succeeded();
        this.#batchLimit = Math.min(MAX_WRITES_PER_REQUEST, this.#batchLimit + 1);
    }
    /** The stream may settle more while a request travels, so its answer is judged by what was `confirmed` before. */
    #failed(error, sent) {
        const { first, writes, confirmed } = sent;
        const { settled, query: _, ...failure } = error;
        if (settled !== undefined && (error.code === "number_reused" || settled < confirmed)) {
            this.#owner.diverged(settled);
        }
        else if (settled !== undefined && settled !== first - 1) {
            this.#advance(settled);
        }
        else if (isRejection(error) && writes.length > 1) {
            // A proxy may have a lower limit than the server's.
            this.#batchLimit = writes.length >> 1;
        }
        else if (isRejection(error) && this.#queue.settled < first) {
            this.#owner.rejected(writes[0], failure);
        }
        else {
            this.#backoff.retry(error, () => this.send());
        }
    }
}
