// The part of Playwright's `BrowserContext` that the shared tests use. All contexts share one profile, so each needs an
// origin of its own.

import { Page } from "./page.js";

export class Context {
  #session;
  #scripts = [Page.INIT_SCRIPT];
  #pages = [];

  constructor(session) {
    this.#session = session;
  }

  async newPage() {
    const { handle } = await this.#session.send(this.#session.firstWindow, "/window/new", { type: "window" });
    const page = new Page(this, (...command) => this.#session.send(handle, ...command));
    this.#pages.push(page);
    return page;
  }

  pages() {
    return this.#pages.filter((page) => !page.isClosed());
  }

  /** WebDriver can run it only once a page has loaded, which is early enough in a page that has no scripts. */
  addInitScript(run) {
    this.#scripts.push(`(${run})();`);
  }

  get initScript() {
    return this.#scripts.join("\n");
  }

  async close() {
    for (const page of this.pages()) await page.close();
  }
}
