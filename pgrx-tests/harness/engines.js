// The three browser engines, for the tests that run in each. Those may use only what `webkit/` offers of Playwright.

import { test } from "node:test";
import { chromium } from "./browser.js";
import { FIREFOX } from "./paths.js";
import { Context } from "./webkit/context.js";
import { Session } from "./webkit/session.js";

/**
 * `launch(t)` gives a browser for one test. Without a window, Firefox's clipboard drops the types that a page has made up.
 */
export const ENGINES = {
  chromium: { name: "Chromium", launch: async (t) => (await chromium(t)).browser },
  firefox: { name: "Firefox", hasPlainClipboard: true, launch: firefox },
  webkit: { name: "WebKit", launch: webkit },
};

/** Makes a test for each engine. `body` gets the test and the engine. */
export function inEachBrowser(subject, body) {
  for (const engine of Object.values(ENGINES)) test(`${subject}, in ${engine.name}`, (t) => body(t, engine));
}

/** Playwright drives Mozilla's own Firefox over WebDriver BiDi. */
async function firefox(t) {
  const { firefox } = await import("playwright-core");
  const browser = await firefox.launch({ channel: "moz-firefox", executablePath: FIREFOX });
  t.after(() => browser.close());
  return browser;
}

async function webkit(t) {
  const session = await Session.start(t);
  return { newContext: () => new Context(session) };
}
