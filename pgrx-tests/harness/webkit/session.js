// Debian's WebKit, over classic WebDriver, on a display of its own.

import { once } from "node:events";
import { createServer } from "node:net";
import { WEBKIT_DRIVER, XVFB } from "../paths.js";
import { Program } from "../program.js";
import { scratchFolder } from "../scratch.js";
import { DEADLINE_MS, poll } from "../wait.js";

export class Session {
  #url;
  #window;
  /** A session has one current window, so commands take turns. */
  #last = Promise.resolve();

  static async start(t) {
    const [session, programs] = [new Session(), []];
    t.after(async () => {
      if (session.firstWindow) await session.send(session.firstWindow, "", undefined, "DELETE");
      for (const program of programs.reverse()) await program.stop();
    });
    const start = (...args) => programs[programs.push(new Program(...args)) - 1];
    const [, display] = await start(XVFB, ["-displayfd", "1", "-nolisten", "tcp"]).printed(/(\d+)\n/);
    const port = await freePort();
    const env = { DISPLAY: `:${display}`, HOME: scratchFolder(), WEBKIT_DISABLE_COMPOSITING_MODE: "1" };
    const driver = start(WEBKIT_DRIVER, [`--port=${port}`], { env });
    session.#url = `http://127.0.0.1:${port}`;
    const isUp = () => session.#request("/status", undefined, "GET").catch(() => false);
    await poll(isUp, () => `WebKitWebDriver\n${driver.stderr}`);
    const { sessionId } = await session.#request("/session", { capabilities: {} });
    session.#url += `/session/${sessionId}`;
    session.firstWindow = session.#window = await session.#request("/window", undefined, "GET");
    return session;
  }

  /** Runs a command in a window. */
  send(window, path, body, method) {
    const done = this.#last.then(async () => {
      if (window !== this.#window) await this.#request("/window", { handle: window });
      this.#window = window;
      return this.#request(path, body, method);
    });
    this.#last = done.catch(() => {});
    return done;
  }

  async #request(path, body, method = "POST") {
    const options = { method, body: JSON.stringify(body), signal: AbortSignal.timeout(DEADLINE_MS) };
    const response = await fetch(this.#url + path, options);
    const { value } = await response.json();
    if (!response.ok) throw new Error(`WebDriver ${path}: ${value.error}: ${value.message}`);
    return value;
  }
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}
