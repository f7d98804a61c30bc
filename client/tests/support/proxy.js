import { once } from "node:events";
import { createServer, request } from "node:http";

/** Stands between a client and a real fanout, to hold back or lose what comes down. */
export class FanoutProxy {
  /** Everything that streams have carried. */
  streamed = "";
  /** How many answers to POSTs the fanout has given. */
  answers = 0;
  /** Awaited before each chunk of a stream is passed on. */
  beforeChunk = () => {};
  /** Awaited before each answer is passed on. If it gives "lose", the connection is cut instead. */
  beforeAnswer = () => {};

  static async start(t, target) {
    const proxy = new FanoutProxy();
    const server = createServer((incoming, outgoing) => {
      const { method, headers, url } = incoming;
      const cut = () => outgoing.destroy();
      const upstream = request(target + url, { method, headers, agent: false }, (response) => {
        proxy.#relay(url === "/v1/stream", response, outgoing).catch(cut);
      });
      incoming.pipe(upstream).on("error", cut);
      outgoing.on("close", () => upstream.destroy());
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    t.after(() => server.close().closeAllConnections());
    proxy.url = `http://127.0.0.1:${server.address().port}`;
    return proxy;
  }

  async #relay(isStream, response, outgoing) {
    if (!isStream) this.answers++;
    if (!isStream && (await this.beforeAnswer()) === "lose") throw new Error("lost on purpose");
    outgoing.writeHead(response.statusCode);
    for await (const chunk of response.setEncoding("utf8")) {
      if (isStream) await this.beforeChunk();
      if (isStream) this.streamed += chunk;
      outgoing.write(chunk);
    }
    outgoing.end();
  }
}

/** A promise, and the function that resolves it. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { opened, open };
}
