import { chromiumProfile } from "../pgrx-tests/harness/browser.js";
import { folder, token, url, when } from "./script.mjs";

/** Lends a page of Chromium with a new profile. `load(body)` loads it anew, with the client at /sync/. */
export async function inBrowser(work) {
  const { context } = await chromiumProfile({ after() {} });
  const page = await context.newPage();
  async function load(body) {
    await page.route("**/blank", (route) => route.fulfill({ contentType: "text/html", body }));
    await page.route("**/sync/**", (route) =>
      route.fulfill({ path: folder + route.request().url().split("/sync")[1] }),
    );
    await page.goto(`${url}/blank`);
    await page.evaluate(
      async ([token, when]) => {
        const [{ connect }] = await Promise.all([import("/sync/index.js"), import("/sync/editor.js")]);
        globalThis.when = new Function(`return ${when}`)();
        globalThis.connect = () => connect({ url: "/", token: () => token, onDeadLetter: reportError });
      },
      [token, String(when)],
    );
    await page.unrouteAll();
  }
  try {
    await work({ context, page, load });
  } finally {
    await context.close();
  }
}
