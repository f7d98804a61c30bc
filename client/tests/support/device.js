// A browser profile whose tabs run `tab.js`, on a network that the test can cut.

import { join } from "node:path";
import { visit } from "../../../pgrx-tests/harness/browser.js";
import { ROOT, tokenFor } from "../../../pgrx-tests/harness/index.js";

export class Device {
  online = true;
  /** More for `connect`, in the tabs that open from now on. */
  options = {};
  errors = [];
  /** Each takes the route of one request to write, in place of the server. */
  mishaps = [];
  /** The requests of the streams that are open. */
  streams = new Set();

  static async start(t, browser, url, crew) {
    const context = await browser.newContext();
    const device = Object.assign(new Device(), { context, url, crew });
    t.after(() => context.close());
    context.on("request", (request) => request.url().endsWith("v1/stream") && device.streams.add(request));
    for (const end of ["requestfinished", "requestfailed"])
      context.on(end, (request) => device.streams.delete(request));
    await context.route("**/blank", (route) => route.fulfill({ contentType: "text/html", body: "" }));
    await context.route("**/support/*", (route) =>
      route.fulfill({ path: join(ROOT, "client/tests", new URL(route.request().url()).pathname) }),
    );
    await context.route("**/v1/*", (route) => {
      if (!device.online) return route.abort();
      const mishap = route.request().url().endsWith("mutate") && device.mishaps.shift();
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
