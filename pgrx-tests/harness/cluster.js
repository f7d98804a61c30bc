import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { Database } from "./database.js";
import { ORDINARY_USER, Program, run } from "./program.js";
import { copyOfBuild, scratchFolder } from "./scratch.js";

const SETTINGS = {
  wal_level: "logical",
  listen_addresses: "127.0.0.1",
  unix_socket_directories: "",
  max_prepared_transactions: 5,
  // No test cuts the power.
  fsync: "off",
};

/** A Postgres whose xid epoch is not zero and whose collation is not C, so that code which assumes either fails. */
export class Cluster {
  password = randomUUID();
  #databases = 0;

  /** A setting that is undefined is left to the server. */
  static async start(settings = {}, build = undefined, memoryCap = undefined) {
    const cluster = Object.assign(new Cluster(), { memoryCap });
    await cluster.#init(build ?? (await copyOfBuild()));
    cluster.settings = { ...SETTINGS, ...settings };
    cluster.port = await freePort();
    await cluster.resume();
    return cluster;
  }

  async #init(build) {
    this.bin = (await run(join(build, "pg_config"), ["--bindir"])).trim();
    const folder = scratchFolder();
    this.data = join(folder, "data");
    // With RUST_BACKTRACE, pgrx adds a backtrace to the DETAIL of ordinary errors.
    this.asOwner = { ...ORDINARY_USER, cwd: folder, env: { LC_ALL: "C", RUST_BACKTRACE: undefined } };
    writeFileSync(join(folder, "password"), this.password, { mode: 0o644 });
    const login = ["--username=postgres", "--auth=scram-sha-256", "--pwfile=password"];
    const locale = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US"];
    await run(join(this.bin, "initdb"), [this.data, "--no-sync", ...login, ...locale], this.asOwner);
    await run(join(this.bin, "pg_resetwal"), ["--epoch=3", this.data], this.asOwner);
  }

  /** Starts the server again after `stop`, on the same port. */
  async resume() {
    const settings = Object.entries({ ...this.settings, port: this.port }).flatMap(([name, value]) =>
      value === undefined ? [] : `--${name}=${value}`,
    );
    const options = { ...this.asOwner, lastResort: "SIGQUIT", memoryCap: this.memoryCap };
    this.server = new Program(join(this.bin, "postgres"), ["-D", this.data, ...settings], options);
    await this.server.printed(/ready to accept (read-only )?connections/, "stderr");
  }

  /** A copy of it as it is now, not yet started. With `follows`, that is its standby. */
  async backup({ follows = false, port = this.port } = {}) {
    const copy = Object.assign(new Cluster(), this, { data: join(scratchFolder(), "data"), port });
    const flags = ["--no-sync", "--checkpoint=fast", ...(follows ? ["--write-recovery-conf"] : [])];
    await this.client("pg_basebackup", ["-d", this.url("postgres"), "-D", copy.data, ...flags], this.asOwner);
    return copy;
  }

  promote() {
    return this.client("psql", ["-Xc", "SELECT pg_promote()", this.url("postgres")]);
  }

  /** An immediate shutdown, so the next start recovers as from a crash. */
  stop() {
    return this.server.stop("SIGQUIT");
  }

  url(database, user = "postgres") {
    return `postgres://${user}:${this.password}@127.0.0.1:${this.port}/${database}`;
  }

  /** A new, empty database. */
  async createDatabase() {
    const name = `test_${++this.#databases}`;
    await this.client("createdb", ["--maintenance-db", this.url("postgres"), name]);
    return new Database(this.url(name));
  }

  /** Runs psql, pg_dump or the like. */
  client(program, args, options) {
    return run(join(this.bin, program), args, options);
  }

  /** Runs a script as psql does: statement by statement, up to the first error. */
  psql(database, script) {
    return this.client("psql", ["-Xq", "--set=ON_ERROR_STOP=1", "--file=-", database.url], { input: script });
  }
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}
