import type { Failure } from "../api/states.js";
import type { MutateRequest, Settlement, WriteRequest } from "../protocol/messages.js";
import {
  isRejection,
  MAX_REQUEST_BYTES,
  MAX_WRITES_PER_REQUEST,
  parseObject,
  type ServerError,
  splice,
} from "../protocol/wire.js";
import { Backoff } from "../transport/backoff.js";
import { type Exchange, exchange, type Link } from "../transport/exchange.js";
import { byteLength } from "../values/text.js";
import type { Queue, QueuedWrite } from "./queue.js";

/** Room for the fields around the writes, or around one call. */
const ENVELOPE_BYTES = 200;

export interface WriterOwner {
  isConnected(): boolean;
  /** Whether reads have to catch up first. */
  isHeld(): boolean;
  /** The server will not even read a request that holds only this write. */
  rejected(write: QueuedWrite, failure: Failure): void;
  /** The server's count of this client's writes is one that this client cannot have caused. */
  diverged(settled: number): void;
}

/** Sends the queue in order, one request at a time. It settles nothing: only the stream does. */
export class Writer {
  readonly #link: Link;
  readonly #queue: Queue;
  readonly #owner: WriterOwner;
  readonly #backoff: Backoff;
  #inFlight: Exchange | undefined;
  /** The last write that the server has said it has. */
  #answered = 0;
  #batchLimit = MAX_WRITES_PER_REQUEST;
  #closed = false;

  constructor(link: Link, queue: Queue, owner: WriterOwner) {
    this.#link = link;
    this.#queue = queue;
    this.#owner = owner;
    this.#backoff = new Backoff(link);
  }

  send(): void {
    if (this.#inFlight || this.#backoff.waiting || this.#closed || this.#owner.isHeld()) return;
    const { client, settled, acknowledged } = this.#queue;
    const first = Math.max(this.#answered, settled) + 1;
    const writes = this.#batch(first);
    if (!writes.length) return;
    const list = writes.map(({ json, ref: id, contract, kind, now }) =>
      splice(json, JSON.stringify({ id, contract, kind, at: Date.parse(now) } satisfies Partial<WriteRequest>)),
    );
    const numbering: Omit<MutateRequest, "writes"> = { client, first, acknowledged };
    let answer = "";
    this.#inFlight = exchange(this.#link, {
      path: "v1/mutate",
      body: splice(JSON.stringify(numbering), `{"writes":[${list}]}`),
      text: (chunk) => {
        answer += chunk;
      },
      end: (error) => {
        this.#inFlight = undefined;
        const problem = error ?? this.#accept(answer, first);
        if (problem) this.#failed(problem, { first, writes, confirmed: settled });
        this.send();
      },
    });
  }

  /** Sends again all that is unsettled, which a server that has been restored may have lost. */
  rewind(): void {
    this.#answered = 0;
    this.#backoff.cancel();
    this.send();
  }

  /** Forgets the request in flight, whose numbers no longer mean anything. */
  reset(): void {
    this.#inFlight?.cancel();
    this.#inFlight = undefined;
    this.rewind();
  }

  close(): void {
    this.#closed = true;
    this.reset();
  }

  #batch(first: number): QueuedWrite[] {
    const writes: QueuedWrite[] = [];
    for (let bytes = ENVELOPE_BYTES; writes.length < this.#batchLimit; ) {
      const write = this.#queue.sendable(first + writes.length);
      if (!write || (write.perishable && !this.#owner.isConnected())) break;
      bytes += byteLength(write.json) + (write.contract?.length ?? 0) + ENVELOPE_BYTES;
      if (bytes > MAX_REQUEST_BYTES && writes.length) break;
      write.perishable = false;
      writes.push(write);
    }
    return writes;
  }

  #accept(answer: string, first: number): ServerError | undefined {
    const { settled = 0 } = (parseObject(answer) ?? {}) as Partial<Settlement>;
    return settled >= first ? this.#advance(settled) : { code: "network", message: "the answer settles nothing" };
  }

  #advance(settled: number): undefined {
    this.#answered = settled;
    this.#backoff.succeeded();
    this.#batchLimit = Math.min(MAX_WRITES_PER_REQUEST, this.#batchLimit + 1);
  }

  /** The stream may settle more while a request travels, so its answer is judged by what was `confirmed` before. */
  #failed(error: ServerError, sent: { first: number; writes: readonly QueuedWrite[]; confirmed: number }): void {
    const { first, writes, confirmed } = sent;
    const { settled, query: _, ...failure } = error;
    if (settled !== undefined && (error.code === "number_reused" || settled < confirmed)) {
      this.#owner.diverged(settled);
    } else if (settled !== undefined && settled !== first - 1) {
      this.#advance(settled);
    } else if (isRejection(error) && writes.length > 1) {
      // A proxy may have a lower limit than the server's.
      this.#batchLimit = writes.length >> 1;
    } else if (isRejection(error) && this.#queue.settled < first) {
      this.#owner.rejected(writes[0] as QueuedWrite, failure);
    } else {
      this.#backoff.retry(error, () => this.send());
    }
  }
}
