import { CHROMIUM } from "./paths.js";
import { DEADLINE_MS } from "./wait.js";

/** Starts Chromium for this test. Each `open(url)` is a window that shares no storage with the others. */
export async function chromium(t) {
  // Loading Playwright takes most of a second, which other test files need not pay.
  const playwright = await import("playwright-core");
  const browser = await playwright.chromium.launch({ executablePath: CHROMIUM, args: ["--disable-gpu"] });
  t.after(() => browser.close());
  /** The uncaught exceptions of every window. */
  const errors = [];
  async function open(url, options) {
    const page = await browser.newPage(options);
    page.setDefaultTimeout(DEADLINE_MS);
    page.on("pageerror", (error) => errors.push(error));
    await page.goto(url);
    return page;
  }
  return { browser, open, errors };
}
