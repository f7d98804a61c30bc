import { CHROMIUM } from "./paths.js";
import { scratchFolder } from "./scratch.js";
import { DEADLINE_MS } from "./wait.js";

const LAUNCH = { executablePath: CHROMIUM, args: ["--disable-gpu"] };

// Loading Playwright takes most of a second, which other test files need not pay.
const launcher = async () => (await import("playwright-core")).chromium;

/** Starts Chromium for this test. Each `open(url)` is a window that shares no storage with the others. */
export async function chromium(t) {
  const browser = await (await launcher()).launch(LAUNCH);
  t.after(() => browser.close());
  /** The uncaught exceptions of every window. */
  const errors = [];
  const open = async (url, options) => visit(await browser.newPage(options), url, errors);
  return { browser, open, errors };
}

/** Starts Chromium on the profile in `folder`, which outlasts it. Its tabs share their storage. */
export async function chromiumProfile(t, folder = scratchFolder()) {
  const context = await (await launcher()).launchPersistentContext(folder, LAUNCH);
  t.after(() => context.close());
  const errors = [];
  return { context, folder, errors, open: async (url) => visit(await context.newPage(), url, errors) };
}

export async function visit(page, url, errors) {
  page.setDefaultTimeout(DEADLINE_MS);
  page.on("pageerror", (error) => errors.push(error));
  await page.goto(url);
  return page;
}

/** Presses Ctrl+Z as a keyboard with a Russian layout does. */
export async function undoInRussian(page) {
  const devtools = await page.context().newCDPSession(page);
  const key = { modifiers: 2, key: "я", code: "KeyZ", windowsVirtualKeyCode: 90 };
  for (const type of ["rawKeyDown", "keyUp"]) await devtools.send("Input.dispatchKeyEvent", { type, ...key });
}

/** Stops a page's scripts, but not its locks or connections. Gives the function that runs `next` and lets it go on. */
export async function freeze(page, next = "") {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Debugger.enable");
  const paused = new Promise((resolve) => devtools.once("Debugger.paused", resolve));
  const ran = devtools.send("Runtime.evaluate", { expression: `debugger; ${next}` });
  await Promise.race([paused, ran]);
  return () => Promise.all([devtools.send("Debugger.resume"), ran]);
}
