import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { freePort } from "./cluster.js";
import { SERVERS } from "./paths.js";
import { Program } from "./program.js";
import { scratchFolder } from "./scratch.js";
import { poll } from "./wait.js";

/** Runs nginx in front of these URLs until the test ends, with nothing set but its files and sockets. Gives its URL. */
export async function nginx(t, ...upstreams) {
  const servers = upstreams.map((url) => `server ${new URL(url).host} max_fails=0;`);
  const [folder, port] = [scratchFolder(), await freePort()];
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path ${name};`);
  writeFileSync(
    join(folder, "nginx.conf"),
    `daemon off; master_process off; pid nginx.pid; events { worker_connections 2048; }
     http {
       access_log off; ${temporary.join(" ")}
       upstream nodes { ${servers.join(" ")} }
       server { listen 127.0.0.1:${port}; location / { proxy_pass http://nodes; } }
     }`,
  );
  const program = new Program(join(SERVERS, "nginx/run"), ["-p", folder, "-c", "nginx.conf", "-e", "stderr"]);
  t.after(() => program.stop());
  const url = `http://127.0.0.1:${port}`;
  await poll(
    () => fetch(`${url}/healthz`).catch(() => false),
    () => `nginx to listen\n${program.stderr}`,
  );
  return url;
}
