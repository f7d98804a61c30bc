// A browser profile whose tabs run `tab.js`, on a network that the test can cut.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { visit } from "../../../pgrx-tests/harness/browser.js";
import { Gateway } from "../../../pgrx-tests/harness/gateway.js";
import { ROOT, tokenFor } from "../../../pgrx-tests/harness/index.js";

export class Device {
  online = true;
  /** More for `connect`, in the tabs that open from now on. */
  options = {};
  errors = [];
  /** Each takes the route of one request to write, in place of the server. */
  mishaps = [];
  /** The responses of the streams that are open. */
  streams = new Set();

  static async start(t, browser, url, crew) {
    const context = await browser.newContext();
    t.after(() => context.close());
    const gateway = await Gateway.start(t, url);
    const device = Object.assign(new Device(), { context, gateway, url: gateway.url, crew });
    gateway.on("request", (path, response) => {
      if (path === "/v1/stream") device.streams.add(response.on("close", () => device.streams.delete(response)));
    });
    gateway.route("/blank", (route) => route.fulfill({ type: "text/html", body: "" }));
    gateway.route("/support/", (route) =>
      route.fulfill({ body: readFileSync(join(ROOT, "client/tests", route.path)) }),
    );
    // Loading the runtime's modules anew would be most of what a story takes.
    gateway.route("/sync/runtime/", (route) => route.continue({ "cache-control": "max-age=3600, immutable" }));
    gateway.route("/v1/", (route) => {
      if (!device.online) return route.abort();
      const mishap = route.path.endsWith("mutate") && device.mishaps.shift();
      return mishap ? mishap(route) : route.continue();
    });
    return device;
  }

  async blank() {
    return visit(await this.context.newPage(), `${this.url}/blank`, this.errors);
  }

  /** A page whose global `tab` is signed in as `user`. Given a page, it reloads that one. */
  async open(user, reloaded, claims) {
    await reloaded?.reload();
    const page = reloaded ?? (await this.blank());
    await page.evaluate(
      async ([token, crew, options]) => {
        const { Tab, disk, when } = await import("/support/tab.js");
        Object.assign(globalThis, { tab: new Tab(token, crew, options), disk, when });
      },
      [tokenFor(user, claims), this.crew, this.options],
    );
    return page;
  }

  async reconnect() {
    this.online = true;
    for (const page of this.context.pages()) await page.evaluate(() => dispatchEvent(new Event("online")));
  }
}
