// A proxy at which a test answers or loses requests, in any browser. Its port is the origin of the pages behind it.

import { EventEmitter, once } from "node:events";
import { createServer, request } from "node:http";
import { buffer } from "node:stream/consumers";

/** It emits "request" with the path and the response, which closes when the request has ended. */
export class Gateway extends EventEmitter {
  #target;
  #routes = [];

  static async start(t, target) {
    const gateway = new Gateway();
    const server = createServer((incoming, outgoing) =>
      gateway.#serve(incoming, outgoing).catch(() => outgoing.destroy()),
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    t.after(() => server.close().closeAllConnections());
    gateway.#target = target;
    gateway.url = `http://127.0.0.1:${server.address().port}`;
    return gateway;
  }

  /** Handles the paths that begin with `prefix`, before any earlier route does. Returns the function that ends this. */
  route(prefix, handle) {
    const route = { prefix, handle };
    this.#routes.unshift(route);
    return () => this.#routes.splice(this.#routes.indexOf(route), 1);
  }

  async #serve(incoming, outgoing) {
    const { method, headers, url: path } = incoming;
    this.emit("request", path, outgoing);
    const sent = await buffer(incoming);
    const abort = () => void outgoing.destroy();
    const forward = async () => {
      const upstream = request(this.#target + path, { method, headers, agent: false });
      outgoing.on("close", () => upstream.destroy());
      return (await once(upstream.on("error", abort).end(sent), "response"))[0];
    };
    const route = {
      path,
      abort,
      async continue(more) {
        const response = await forward();
        outgoing.writeHead(response.statusCode, { ...response.headers, ...more }).flushHeaders();
        response.on("error", abort).pipe(outgoing);
      },
      /** Gives the text of the server's answer, and leaves the browser waiting. */
      fetch: async () => String(await buffer(await forward())),
      fulfill({ status = 200, type = "text/javascript", body }) {
        outgoing.writeHead(status, { "content-type": `${type}; charset=utf-8`, "cache-control": "no-store" }).end(body);
      },
    };
    const found = this.#routes.find(({ prefix }) => path.startsWith(prefix));
    await (found ? found.handle(route) : route.continue());
  }
}
