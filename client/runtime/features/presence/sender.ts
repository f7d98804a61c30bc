import type { PresenceRequest } from "../../protocol/messages.js";
import { isRejection } from "../../protocol/wire.js";
import type { Owner } from "../../storage/records.js";
import { Backoff } from "../../transport/backoff.js";
import { type Channel, type Exchange, exchange, type Link } from "../../transport/exchange.js";
import type { Numbered } from "../../transport/reader.js";

const MAX_STATES = 64;

export interface OwnPeer {
  /** The JSON of its room's call. */
  readonly call: string;
  readonly id: string;
  readonly json: string;
}

/** Keeps a stream's seat showing the peers of every tab, with one request at a time. */
export class Sender {
  /** Unset unless this tab has the stream. */
  seat: string | undefined;
  readonly #link: Link;
  readonly #backoff: Backoff;
  readonly #peers: () => readonly OwnPeer[];
  #scopes: Numbered = new Map();
  /** The latest seat that may show these peers, until the server is told that another has replaced it. */
  #previous: string | undefined;
  #request: Exchange | undefined;
  /** The states of the last request, unless they have to be said again. */
  #sent: string | undefined = "";
  #count = 0;

  constructor({ host, credentials, retry }: Channel, { user, claims }: Owner, peers: () => readonly OwnPeer[]) {
    // The stream will find the other user too, and end the session.
    this.#link = { host, credentials, retry, user, claims, share: undefined, onOtherUser: () => this.#stop() };
    this.#backoff = new Backoff(this.#link);
    this.#peers = peers;
  }

  /** The server has named the stream's seat, or asks whether its peers are still there. */
  attach(seat: string, scopes: Numbered): void {
    const hasShown = this.#sent !== "" || !!this.#request;
    if (seat !== this.seat && hasShown) this.#previous ??= this.seat;
    this.#stop();
    this.seat = seat;
    this.#scopes = scopes;
    this.#sent = this.#previous || hasShown ? undefined : "";
    this.send();
  }

  /** Another tab has the stream. */
  detach(seat: string): void {
    this.#stop();
    this.seat = undefined;
    this.#previous = seat;
  }

  send(): void {
    if (!this.seat || this.#request || this.#backoff.waiting) return;
    const scopes = [...this.#scopes];
    const states = this.#peers().flatMap(({ call, id, json }) => {
      const [query] = scopes.findLast(([, scope]) => scope.call.json === call) ?? [];
      return query === undefined ? [] : `{"query":${query},"id":"${id}","state":${json}}`;
    });
    const extra = states.splice(MAX_STATES);
    if (String(states) === this.#sent) return;
    if (extra.length) this.#link.host.report(`presence: a browser shows at most ${MAX_STATES} peers of one user`);
    this.#sent = String(states);
    const fields = JSON.stringify({ seat: this.seat, previous: this.#previous, n: ++this.#count } satisfies Omit<
      PresenceRequest,
      "states"
    >);
    this.#request = exchange(this.#link, {
      path: "v1/presence",
      body: `${fields.slice(0, -1)},"states":[${states}]}`,
      text: () => {},
      end: (error) => {
        this.#request = undefined;
        if (error && isRejection(error)) {
          this.#link.host.report(`presence: ${error.message}`);
        } else if (error) {
          this.#sent = undefined;
          if (this.seat) this.#backoff.retry(error, () => this.send());
          return;
        }
        this.#previous = undefined;
        this.#backoff.succeeded();
        this.send();
      },
    });
  }

  /** Its last request goes on, so that the others see this client leave at once. */
  close(): void {
    if (this.#request) this.#sent = undefined;
    this.#stop();
    this.send();
    this.seat = undefined;
  }

  #stop(): void {
    this.#backoff.cancel();
    this.#request?.cancel();
    this.#request = undefined;
  }
}
