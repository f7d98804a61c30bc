// Real NATS and PgBouncer, for the length of a test.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { freePort } from "./cluster.js";
import { SERVERS } from "./paths.js";
import { ORDINARY_USER, Program, run } from "./program.js";
import { scratchFolder } from "./scratch.js";

export class Nats {
  static async start(t) {
    const nats = new Nats();
    nats.port = await freePort();
    nats.url = `nats://ship:pass%40word@127.0.0.1:${nats.port}`;
    t.after(() => nats.kill());
    await nats.resume();
    return nats;
  }

  async resume() {
    const flags = ["--addr=127.0.0.1", `--port=${this.port}`, "--user=ship", "--pass=pass@word"];
    this.process = new Program(join(SERVERS, "nats-server/run"), flags);
    await this.process.printed(/Server is ready/, "stderr");
  }

  kill() {
    return this.process.stop("SIGKILL");
  }
}

/** It has one connection to Postgres, and lends that by the transaction. `url` leads to the database through it. */
export async function pgbouncer(t, database, settings = "") {
  const [folder, port, url] = [scratchFolder(), await freePort(), new URL(database.url)];
  await run("cp", ["-a", join(SERVERS, "pgbouncer"), folder]);
  writeFileSync(join(folder, "users"), `"${url.username}" "${url.password}"\n`, { mode: 0o644 });
  const lines = `[databases]\n* = host=127.0.0.1 port=${url.port}\n[pgbouncer]
    listen_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =
    auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 1\n${settings}\n`;
  writeFileSync(join(folder, "pooler.ini"), lines, { mode: 0o644 });
  const program = new Program(join(folder, "pgbouncer/run"), ["pooler.ini"], { ...ORDINARY_USER, cwd: folder });
  t.after(() => program.stop("SIGKILL"));
  await program.printed(/process up/, "stderr");
  url.port = port;
  return { url: url.href, program };
}
