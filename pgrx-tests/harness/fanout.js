import { SHIP } from "./paths.js";
import { Program } from "./program.js";
import { SECRET } from "./tokens.js";
import { DEADLINE_MS, poll } from "./wait.js";

/** A `ship fanout` process. Its URL lasts through restarts. */
export class Fanout {
  url;
  #env;
  #memoryCap;

  constructor(databaseUrl, env = {}, memoryCap = undefined) {
    this.#env = { DATABASE_URL: databaseUrl, SHIP_JWT_SECRET: SECRET, SHIP_METRICS_LISTEN: "127.0.0.1:0", ...env };
    this.#memoryCap = memoryCap;
  }

  /** Returns once it listens, which may be before it is ready. */
  async listen(env = {}) {
    Object.assign(this.#env, env);
    const SHIP_LISTEN = this.url ? new URL(this.url).host : "127.0.0.1:0";
    this.process = new Program(SHIP, ["fanout"], { env: { ...this.#env, SHIP_LISTEN }, memoryCap: this.#memoryCap });
    [, this.url] = await this.process.printed(/listening on (\S+)\n/);
  }

  async start(env) {
    await this.listen(env);
    await this.ready();
  }

  ready() {
    const isReady = async () => (await this.request("GET", "/readyz")).status === 200;
    return poll(isReady, () => `the fanout to be ready\n${this.process.stderr}`);
  }

  /** What the operator's listener answers: all metrics, or with "/readyz" why the node is not ready. */
  async monitor(path = "/metrics") {
    const [, url] = await this.process.printed(/metrics on (\S+)\n/);
    return (
      await fetch(url + path, { headers: { connection: "close" }, signal: AbortSignal.timeout(DEADLINE_MS) })
    ).text();
  }

  /** The value of a metric, named with its labels. */
  async metric(name) {
    const lines = (await this.monitor()).split("\n");
    return Number(lines.find((line) => line.startsWith(`${name} `)).slice(name.length));
  }

  kill() {
    return this.process?.stop("SIGKILL");
  }

  async restart(env) {
    await this.kill();
    await this.start(env);
  }

  freeze() {
    this.process.signal("SIGSTOP");
  }

  thaw() {
    this.process.signal("SIGCONT");
  }

  /** One whole exchange. A body that is not a string goes as JSON, and `json` is the answer's if it has any. */
  async request(method, path, { token, body, headers } = {}) {
    const response = await fetch(this.url + path, {
      method,
      // A kept connection would be stale after a restart.
      headers: { connection: "close", ...(token && { authorization: `Bearer ${token}` }), ...headers },
      body: typeof body === "string" ? body : JSON.stringify(body),
      signal: AbortSignal.timeout(DEADLINE_MS),
    });
    const text = await response.text();
    const json = response.headers.get("content-type")?.includes("json") ? JSON.parse(text) : undefined;
    return { status: response.status, headers: response.headers, text, json };
  }
}
