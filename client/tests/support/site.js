import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { ROOT } from "../../../pgrx-tests/harness/paths.js";

const TYPES = { ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".json": "application/json" };

/**
 * Serves the compiled runtime at /sync/runtime/, and `files`. A file is its text, or a function of the request that
 * gives `{ body, status, headers }`. Returns the URL.
 */
export async function site(t, files) {
  const server = createServer((request, response) => {
    const { pathname } = new URL(request.url, "http://localhost");
    const [, compiled] = /^\/sync\/runtime\/(.+)/.exec(pathname) ?? [];
    const file = compiled ? readFileSync(join(ROOT, "client/compiled/runtime", compiled), "utf8") : files[pathname];
    const { body, status = body === undefined ? 404 : 200, headers } = file?.call?.(null, request) ?? { body: file };
    const type = TYPES[extname(pathname)] ?? "text/html; charset=utf-8";
    response.writeHead(status, { "content-type": type, "cache-control": "no-cache", ...headers }).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}
