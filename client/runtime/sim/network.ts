import type { Access, Cancel, ResponseListener } from "../host/host.js";
import type { Fault } from "./api.js";
import { inOrder } from "./clock.js";
import type { Decision, Made } from "./ledger.js";
import type { SimTab } from "./tab.js";
import type { World } from "./world.js";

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

const HEARTBEAT_MS = 15_000;

interface Response {
  readonly status: number;
  readonly text: string;
}

interface Request {
  readonly tab: SimTab;
  readonly path: string;
  readonly user: string;
  readonly body: string;
  readonly writes: ReadonlyMap<number, Made> | undefined;
  /** Calls the listener, in order and a while later, unless the client has lost interest by then. */
  readonly send: (run: (listener: ResponseListener) => void) => void;
  /** Nothing more gets through, and the client is not told. */
  isMute: boolean;
  stream?: { readonly id: number; commit: number; isDue: boolean; stopTimers: Cancel };
}

/** All that lies between the tabs and the authority. */
export class Network {
  weather: { readonly probability: number; readonly faults: readonly Fault[] } = { probability: 0, faults: [] };
  /** Those that their client is waiting on. */
  readonly open = new Set<Request>();
  readonly #world: World;
  readonly #tokens = new Map<string | undefined, { readonly user: string; readonly expires: number }>();

  constructor(world: World) {
    this.#world = world;
  }

  token(user: string): string {
    const { clock, random } = this.#world;
    const exp = Math.floor(clock.now / 1000) + (random.chance(0.2) ? 20 : 3600);
    const claims = new TextEncoder().encode(JSON.stringify({ sub: user, exp }));
    const token = `e30.${btoa(String.fromCharCode(...claims))}.unsigned`;
    this.#tokens.set(token, { user, expires: exp * 1000 });
    return token;
  }

  post(tab: SimTab, path: string, { token }: Access, body: string, listener: ResponseListener): Cancel {
    const world = this.#world;
    const { user = "", expires = 0 } = this.#tokens.get(token) ?? {};
    const pipe = inOrder((run) => tab.later(run, world.delay(40)));
    const send: Request["send"] = (run) => request.isMute || pipe(() => this.open.has(request) && run(listener));
    const writes = path === "v1/mutate" ? world.ledger.sent(user, body) : undefined;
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

  drop(tab: SimTab): void {
    for (const request of this.open) if (request.tab === tab) this.#forget(request);
  }

  /** Lets each stream know of the commits that it has not had. */
  committed(): void {
    for (const request of this.open) {
      const { stream } = request;
      if (!stream || stream.isDue || request.isMute || stream.commit === this.#world.commit) continue;
      stream.isDue = true;
      this.#world.clock.soon(this.#world.delay(10), () => this.#advance(request, false));
    }
  }

  #travel(request: Request, expires: number): void {
    const world = this.#world;
    const fault = this.#fault();
    const arrive = (ms: number, run: () => unknown) => world.clock.soon(ms + world.delay(40), run);
    world.log?.(`${request.tab.name} ${describe(request)}${fault ? `: ${fault}` : ""}`);
    if (fault === "late" || fault === "duplicated") {
      // A proxy still has it, long after its client has moved on.
      if (request.writes) arrive(world.random.below(3000), () => this.#mutate(request));
    }
    arrive(0, async () => {
      if (fault === "lost" || fault === "late") return this.cut(request, false);
      if (fault === "502") return this.#answer(request, { status: 502, text: "<h1>Bad Gateway</h1>" });
      if (fault === "401" || expires <= world.clock.now) return this.#answer(request, error(401, "token_expired"));
      if (fault === "503") {
        // A node may fail halfway through a batch.
        if (request.writes && world.random.chance(0.5)) await this.#mutate(request, 1);
        return this.#answer(request, error(503, "unavailable"));
      }
      if (fault === "unanswered" || fault === "stalled") this.cut(request, fault === "stalled");
      if (request.writes) this.#answer(request, await this.#mutate(request), fault === "torn");
      else if (request.path === "v1/stream") await this.#subscribe(request, expires, fault === "torn");
      else if (request.path === "v1/queries") this.#answer(request, await this.#requery(request), fault === "torn");
      else this.#answer(request, error(400, "query_refused", "the simulator cannot run a fetch"));
    });
  }

  async #mutate({ user, body, writes }: Request, most: number | null = null): Promise<Response> {
    const request = `{"mutate":{"user":${JSON.stringify(user)},"most":${most},"body":${body}}}`;
    const [response, decisions] = await this.#world.ask<[Response, Decision[]]>(request);
    for (const decision of decisions) {
      const made = writes?.get(decision.n);
      if (made) this.#world.ledger.decided(made, decision);
    }
    return response;
  }

  async #subscribe(request: Request, expires: number, isTorn: boolean): Promise<void> {
    const world = this.#world;
    if (!this.open.has(request) || request.isMute) return;
    const asked = `{"subscribe":{"user":${JSON.stringify(request.user)},"body":${request.body}}}`;
    const [response, id] = await world.ask<[Response, number]>(asked);
    if (response.status === 410) world.tally.add("fault expired cursor");
    if (response.status !== 200) return this.#answer(request, response);
    let stopBeat: Cancel;
    const beat = () => {
      stopBeat = world.clock.timer(HEARTBEAT_MS, () => {
        beat();
        return this.#advance(request, true);
      });
    };
    const stopExpiry = world.clock.timer(expires - world.clock.now, () => {
      this.#write(request, `event: error\ndata: ${error(401, "token_expired").text}\n\n`, false);
      this.#end(request);
    });
    beat();
    request.stream = { id, commit: world.commit, isDue: false, stopTimers: () => [stopBeat(), stopExpiry()] };
    request.send((listener) => listener.head(200));
    this.#write(request, response.text, isTorn);
  }

  /** Now and then it reaches another node than the stream's. */
  async #requery({ body }: Request): Promise<Response> {
    const [world, id] = [this.#world, Number(JSON.parse(body).stream)];
    const carrier = [...this.open].find(({ stream }) => stream?.id === id);
    if (!carrier || world.random.chance(0.1)) {
      world.tally.add("fault other node");
      return error(410, "unknown_stream");
    }
    const response = await world.ask<Response>(`{"requery":{"stream":${id},"body":${body}}}`);
    world.clock.soon(world.delay(10), () => this.#advance(carrier, false));
    return response;
  }

  async #advance(request: Request, isIdle: boolean): Promise<void> {
    const [world, { stream }] = [this.#world, request];
    if (!stream || !this.open.has(request) || request.isMute) return;
    const rejoins = world.random.chance(0.1);
    const text = await world.ask<string>(
      `{"advance":{"stream":${stream.id},"rejoins":${rejoins},"is_idle":${isIdle}}}`,
    );
    Object.assign(stream, { commit: world.commit, isDue: false });
    if (!text) return;
    const fault = this.#fault(["torn", "stalled"]);
    if (fault) world.log?.(`the stream of ${request.tab.name} is ${fault}`);
    if (fault === "stalled") this.cut(request, true);
    this.#write(request, text, fault === "torn");
  }

  #fault(possible?: readonly Fault[]): Fault | undefined {
    const { random, tally } = this.#world;
    const fault = random.chance(this.weather.probability) ? random.pick(this.weather.faults) : undefined;
    if (!fault || (possible && !possible.includes(fault))) return undefined;
    tally.add(`fault ${fault}`);
    return fault;
  }

  #answer(request: Request, { status, text }: Response, isTorn = false): void {
    if (status !== 200) this.#world.log?.(`${request.tab.name} is answered ${status} ${text}`);
    request.send((listener) => listener.head(status));
    this.#write(request, text, isTorn);
    this.#end(request);
  }

  /** A packet may end anywhere. */
  #write(request: Request, text: string, isTorn: boolean): void {
    const { random } = this.#world;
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
    request.stream?.stopTimers();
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
