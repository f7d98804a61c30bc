import type { Access, Cancel, ResponseListener } from "../../host/host.js";
import type { Fault } from "../api.js";
import type { Decision, Made, WriteTracker } from "../checks/write-tracker.js";
import { inOrder } from "../context/clock.js";
import type { Context } from "../context/context.js";

export const FAULTS: readonly Fault[] = [
  "lost",
  "unanswered",
  "late",
  "duplicated",
  "stalled",
  "torn",
  "503",
  "502",
  "401",
];

/** While a stream is open, the fanout runs at least this often, for its heartbeats and to expire tokens. */
const UPKEEP_MS = 10_000;

interface Response {
  readonly status: number;
  readonly text: string;
}

/** The next part of a stream's response. Only the first has a status. */
interface Packet {
  readonly status: number | null;
  readonly text: string;
  readonly is_last: boolean;
}

/** A tab, as the sender of requests. */
interface Caller {
  readonly name: string;
  readonly device: { readonly isOnline: boolean };
  later(run: () => void, ms: number): void;
}

interface Request {
  readonly tab: Caller;
  readonly path: string;
  readonly user: string;
  readonly body: string;
  readonly writes: ReadonlyMap<number, Made> | undefined;
  /** Calls the listener, in order and a while later, unless the client has lost interest by then. */
  readonly send: (run: (listener: ResponseListener) => void) => void;
  /** Nothing more gets through, and the client is not told. */
  isMute: boolean;
  stream?: { readonly id: number; readonly isTorn: boolean };
}

/** All that lies between the tabs and the fanout. */
export class Network {
  weather: { readonly probability: number; readonly faults: readonly Fault[] } = { probability: 0, faults: [] };
  /** Those that their client is waiting on. */
  readonly open = new Set<Request>();
  readonly #context: Context;
  readonly #tokens = new Map<string | undefined, { readonly user: string; readonly expires: number }>();
  readonly #tracker: WriteTracker;
  readonly #streams = new Map<number, Request>();
  /** The streams whose clients have gone since the fanout last ran. */
  readonly #closed: number[] = [];
  #opened = 0;
  /** When the fanout runs next, if it has work. */
  #due = Infinity;
  #stopUpkeep: Cancel | undefined;

  constructor(context: Context, tracker: WriteTracker) {
    this.#context = context;
    this.#tracker = tracker;
    context.onFanoutDue = (at) => this.#scheduleFanout(at);
  }

  token(user: string): string {
    const { clock, random } = this.#context;
    const exp = Math.floor(clock.now / 1000) + (random.chance(0.2) ? 20 : 3600);
    const claims = new TextEncoder().encode(JSON.stringify({ sub: user, exp }));
    const token = `e30.${btoa(String.fromCharCode(...claims))}.unsigned`;
    this.#tokens.set(token, { user, expires: exp * 1000 });
    return token;
  }

  post(tab: Caller, path: string, { token }: Access, body: string, listener: ResponseListener): Cancel {
    const context = this.#context;
    const { user = "", expires = 0 } = this.#tokens.get(token) ?? {};
    const pipe = inOrder((run) => tab.later(run, context.delay(40)));
    const send: Request["send"] = (run) => request.isMute || pipe(() => this.open.has(request) && run(listener));
    const writes = path === "v1/mutate" ? this.#tracker.sent(user, body) : undefined;
    const request: Request = { tab, path, user, body, writes, send, isMute: false };
    this.open.add(request);
    if (!tab.device.isOnline) this.#end(request, "there is no network");
    else this.#travel(request, expires);
    return () => this.#forget(request);
  }

  /** Ends a request as a lost connection does: with a reset, or in silence. */
  cut(request: Request, isSilent: boolean): void {
    if (isSilent) request.isMute = true;
    else this.#end(request, "connection reset");
  }

  drop(tab: Caller): void {
    for (const request of this.open) if (request.tab === tab) this.#forget(request);
  }

  #travel(request: Request, expires: number): void {
    const context = this.#context;
    const fault = this.#fault();
    const arrive = (ms: number, run: () => unknown) => context.clock.soon(ms + context.delay(40), run);
    context.log?.(`${request.tab.name} ${describe(request)}${fault ? `: ${fault}` : ""}`);
    if (fault === "late" || fault === "duplicated") {
      // A proxy still has it, long after its client has moved on.
      if (request.writes) arrive(context.random.below(3000), () => this.#mutate(request));
    }
    arrive(0, async () => {
      if (fault === "lost" || fault === "late") return this.cut(request, false);
      if (fault === "502") return this.#answer(request, { status: 502, text: "<h1>Bad Gateway</h1>" });
      if (fault === "401" || expires <= context.clock.now) return this.#answer(request, error(401, "token_expired"));
      if (fault === "503") {
        // A node may fail halfway through a batch.
        if (request.writes && context.random.chance(0.5)) await this.#mutate(request, 1);
        return this.#answer(request, error(503, "unavailable"));
      }
      if (fault === "unanswered" || fault === "stalled") this.cut(request, fault === "stalled");
      if (request.writes) this.#answer(request, await this.#mutate(request), fault === "torn");
      else if (request.path === "v1/stream") await this.#openStream(request, expires, fault === "torn");
      else if (request.path === "v1/queries")
        this.#answer(request, await this.#changeQueries(request), fault === "torn");
      else this.#answer(request, error(400, "query_refused", "the simulator cannot run a fetch"));
    });
  }

  async #mutate({ user, body, writes }: Request, most: number | null = null): Promise<Response> {
    const request = `{"mutate":{"user":${JSON.stringify(user)},"most":${most},"body":${body}}}`;
    const [response, decisions] = await this.#context.ask<[Response, Decision[]]>(request);
    for (const decision of decisions) {
      const made = writes?.get(decision.n);
      if (made) this.#tracker.decided(made, decision);
    }
    return response;
  }

  async #openStream(request: Request, expires: number, isTorn: boolean): Promise<void> {
    if (!this.open.has(request) || request.isMute) return;
    const id = ++this.#opened;
    const fields = `"stream":${id},"user":${JSON.stringify(request.user)},"expires":${expires},"body":${request.body}`;
    const refusal = await this.#context.ask<Response | null>(`{"open_stream":{${fields}}}`);
    if (refusal) return this.#answer(request, refusal);
    request.stream = { id, isTorn };
    this.#streams.set(id, request);
  }

  /** Now and then it reaches another node than the stream's. */
  async #changeQueries({ user, body }: Request): Promise<Response> {
    const context = this.#context;
    if (context.random.chance(0.1)) {
      context.counters.add("fault other node");
      return error(410, "unknown_stream");
    }
    return context.ask<Response>(`{"change_queries":{"user":${JSON.stringify(user)},"body":${body}}}`);
  }

  #scheduleFanout(at: number): void {
    const { clock } = this.#context;
    if (at >= this.#due) return;
    this.#due = at;
    clock.soon(Math.max(0, at - clock.now), () => at === this.#due && this.#runFanout());
  }

  async #runFanout(): Promise<void> {
    const context = this.#context;
    this.#due = Infinity;
    this.#stopUpkeep?.();
    const packets = await context.ask<[number, Packet][]>(`{"run_fanout":{"closed":[${this.#closed.splice(0)}]}}`);
    for (const [id, packet] of packets) {
      const request = this.#streams.get(id);
      if (request && !request.isMute) this.#forward(request, packet);
    }
    if (this.#streams.size) this.#stopUpkeep = context.clock.timer(UPKEEP_MS, () => this.#runFanout());
  }

  #forward(request: Request, { status, text, is_last }: Packet): void {
    const context = this.#context;
    if (status === 410) context.counters.add("fault expired cursor");
    if (status && status !== 200) {
      this.#answer(request, { status, text });
      return;
    }
    if (status) request.send((listener) => listener.head(status));
    const fault = status ? undefined : this.#fault(["torn", "stalled"]);
    if (fault) context.log?.(`the stream of ${request.tab.name} is ${fault}`);
    if (fault === "stalled") this.cut(request, true);
    this.#write(request, text, status ? request.stream?.isTorn === true : fault === "torn");
    if (is_last) this.#end(request);
  }

  #fault(possible?: readonly Fault[]): Fault | undefined {
    const { random, counters } = this.#context;
    const fault = random.chance(this.weather.probability) ? random.pick(this.weather.faults) : undefined;
    if (!fault || (possible && !possible.includes(fault))) return undefined;
    counters.add(`fault ${fault}`);
    return fault;
  }

  #answer(request: Request, { status, text }: Response, isTorn = false): void {
    if (status !== 200) this.#context.log?.(`${request.tab.name} is answered ${status} ${text}`);
    request.send((listener) => listener.head(status));
    this.#write(request, text, isTorn);
    this.#end(request);
  }

  /** A packet may end anywhere. */
  #write(request: Request, text: string, isTorn: boolean): void {
    const { random } = this.#context;
    const cut = isTorn || random.chance(0.3) ? random.below(text.length) : text.length;
    request.send((listener) => listener.text(text.slice(0, cut)));
    if (isTorn) this.cut(request, false);
    else if (cut < text.length) request.send((listener) => listener.text(text.slice(cut)));
  }

  #end(request: Request, problem?: string): void {
    request.send((listener) => {
      this.#forget(request);
      listener.end(problem);
    });
    request.isMute = true;
  }

  #forget(request: Request): void {
    this.open.delete(request);
    if (request.stream && this.#streams.delete(request.stream.id)) this.#closed.push(request.stream.id);
  }
}

function error(status: number, code: string, message = code): Response {
  return { status, text: JSON.stringify({ error: { code, message } }) };
}

function describe({ writes, path, body }: Request): string {
  if (writes) return `sends ${Array.from(writes, ([n, { serial }]) => `#${serial} as ${n}`).join(", ")}`;
  if (path === "v1/queries") return "changes its queries";
  if (path !== "v1/stream") return "fetches";
  const { after } = JSON.parse(body);
  const from = after ? ` after commit ${Number.parseInt(after, 16)}` : "";
  return `opens a stream${from}${body.includes('"hashes":') ? " with hashes" : ""}`;
}
