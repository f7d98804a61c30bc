import { once } from "node:events";
import { createServer, request } from "node:http";

/** The network between a browser and `target`, which a test can really cut: a service worker cannot tell it from one. */
export class Line {
  /** Given a request, says what becomes of it: "cut", "stall", or nothing for it to pass. It may take its time. */
  fate = () => {};
  #server;

  static async start(t, target) {
    const line = new Line();
    line.#server = createServer(async (incoming, outgoing) => {
      const fate = await line.fate(incoming);
      const cut = () => outgoing.destroy();
      if (fate) return fate === "cut" && cut();
      const { method, headers, url } = incoming;
      const upstream = request(target + url, { method, headers, agent: false }, (response) => {
        response.on("error", cut).pipe(outgoing.writeHead(response.statusCode, response.headers));
      });
      incoming.pipe(upstream).on("error", cut);
      outgoing.on("close", () => upstream.destroy());
    });
    await once(line.#server.listen(0, "127.0.0.1"), "listening");
    t.after(() => line.#server.close().closeAllConnections());
    line.url = `http://127.0.0.1:${line.#server.address().port}`;
    return line;
  }

  cut() {
    this.fate = () => "cut";
    this.#server.closeAllConnections();
  }

  mend() {
    this.fate = () => {};
  }
}
