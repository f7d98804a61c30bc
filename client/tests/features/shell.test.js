import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as delay } from "node:timers/promises";
import { chromium, visit } from "../../../pgrx-tests/harness/browser.js";
import { Line } from "../../../pgrx-tests/harness/line.js";
import { poll } from "../../../pgrx-tests/harness/wait.js";
import { gate } from "../support/proxy.js";
import { site } from "../support/site.js";

const WORKER = 'import "/sync/runtime/features/shell/worker.js";';
const PAGE = '<!doctype html><link rel="stylesheet" href="/app.css"><script type="module" src="/main.js"></script>';

/** The files of one version of an app, each of which knows its version. */
function release(version, options = {}) {
  return {
    "/": PAGE,
    "/app.css": `html { order: ${version} }`,
    "/main.js": `
      import { installShell } from "/sync/runtime/features/shell/index.js";
      import part from "/part.js";
      globalThis.versions = [${version}, part, Number(getComputedStyle(document.documentElement).order)].join();
      globalThis.installed = installShell(${JSON.stringify(options)}).then(() => "stored", (error) => error.message);`,
    "/part.js": `export default ${version};`,
    "/lazy.js": `export default ${version};`,
    "/rare.js": `export default ${version};`,
    "/sync/service-worker.js": () => ({ body: WORKER, headers: { "service-worker-allowed": "/" } }),
  };
}

const outcome = (page) => page.evaluate(async () => `${globalThis.versions} ${await globalThis.installed}`);
const lazy = (page) => page.evaluate(async () => (await import("/lazy.js")).default);

/** The URL and text of everything in the origin's caches. */
const stored = (page) =>
  page.evaluate(async () => {
    const texts = [];
    for (const name of await caches.keys()) {
      const cache = await caches.open(name);
      for (const key of await cache.keys()) texts.push(key.url, await (await cache.match(key))?.text());
    }
    return texts.join("\n");
  });

test("the offline shell, in Chromium", async (t) => {
  const { browser } = await chromium(t);
  const story = (name, first, tell) =>
    t.test(name, async (t) => {
      const files = { ...first };
      const [line, context, errors] = [await Line.start(t, await site(t, files)), await browser.newContext(), []];
      t.after(() => context.close());
      const open = async (path = "/") => visit(await context.newPage(), line.url + path, errors);
      const boot = async (path) => outcome(await open(path));
      await tell({ line, context, open, boot, deploy: (next) => Object.assign(files, next) });
      assert.deepEqual(errors, []);
    });

  await story(
    "one visit stores it, and each deploy replaces it whole",
    release(1),
    async ({ line, open, boot, deploy }) => {
      const first = await open("/?user=ana#top");
      assert.equal(await outcome(first), "1,1,1 stored");
      assert.equal(await lazy(first), 1);
      await poll(async () => (await stored(first)).includes("lazy.js"), "the late file to be stored");
      assert.equal(await boot(), "1,1,1 stored");
      line.cut();
      const offline = await open("/?user=ben");
      assert.equal(await outcome(offline), "1,1,1 stored");

      line.mend();
      deploy(release(2));
      const newer = await open();
      assert.equal(await outcome(newer), "2,2,2 stored");
      const devtools = await newer.context().newCDPSession(newer);
      await devtools.send("ServiceWorker.enable");
      await devtools.send("ServiceWorker.stopAllWorkers");
      assert.equal(await lazy(offline), 1, "a tab keeps its version, even when the worker has been restarted");
      await assert.rejects(
        offline.evaluate(() => import("/rare.js")),
        /Failed to fetch/,
      );
      line.cut();
      assert.equal(await boot(), "2,2,2 stored");

      for (const page of newer.context().pages()) await page.close();
      line.mend();
      const last = await open();
      await outcome(last);
      assert.doesNotMatch(await stored(last), /default 1|order: 1/);
    },
  );

  await story(
    "a stall or an error gives the stored version, or none, but never half of each",
    release(1),
    async ({ line, boot, deploy }) => {
      assert.equal(await boot(), "1,1,1 stored");
      line.fate = () => "stall";
      assert.equal(await boot(), "1,1,1 stored");
      line.cut();
      line.fate = ({ url }) => url === "/part.js" && "cut";
      assert.equal(await boot(), "1,1,1 stored");

      deploy(release(2));
      assert.equal(await boot(), "undefined undefined");
      line.mend();
      deploy({ "/": () => ({ status: 502, body: "Bad gateway" }) });
      assert.equal(await boot(), "1,1,1 stored");

      // A deploy lands between the load and the storing of it.
      deploy(release(2));
      let asked = 0;
      deploy({ "/part.js": () => ({ body: `export default ${++asked > 1 ? 3 : 2};` }) });
      assert.match(await boot(), /^2,2,2 .*part.js has changed since the page loaded it$/);
      line.cut();
      assert.equal(await boot(), "1,1,1 stored");
    },
  );

  const personal = {
    ...release(1, { fallback: "/shell.html", files: ["/lazy.js"] }),
    "/shell.html": ({ headers }) => ({ body: `${PAGE}${headers.cookie ?? "stranger"}` }),
    "/inbox": ({ headers }) => ({
      body: `${PAGE}<img src="/me.svg"><img src="/avatar.svg"><img src="/signed.svg?secret"><script>fetch("/token");fetch("/v1/deltas")</script>${headers.cookie}`,
    }),
    "/me.svg": () => ({ body: "<svg>secret</svg>", headers: { "cache-control": "private" } }),
    "/avatar.svg": ({ headers }) => ({ body: `<svg>${headers.cookie}</svg>` }),
    "/signed.svg": "<svg>secret</svg>",
    "/token": "secret",
    "/v1/deltas": "secret",
  };
  await story(
    "nothing of a user's is stored, so signing out leaves nothing",
    personal,
    async ({ line, context, open }) => {
      await context.addCookies([{ name: "session", value: "secret", url: line.url }]);
      for (const visit of ["first", "second"]) {
        const page = await open("/inbox?code=secret");
        assert.equal(await outcome(page), "1,1,1 stored", visit);
        assert.match(await page.innerText("body"), /session=secret/);
        assert.doesNotMatch(await stored(page), /secret/);
      }
      line.fate = () => "stall";
      const slow = await context.newPage();
      const asked = slow.waitForRequest("**/export");
      slow.goto(`${line.url}/export`).catch(() => {});
      await asked;
      assert.equal(await (await open("/inbox")).innerText("body"), "stranger");
      assert.equal(slow.url(), "about:blank", "an address that never showed the app is waited for");
      line.cut();
      const page = await open("/any/route");
      assert.deepEqual([await page.innerText("body"), await lazy(page)], ["stranger", 1]);
      await assert.rejects(
        page.evaluate(() => fetch("/token")),
        /Failed to fetch/,
      );
      await page.evaluate(async () => (await import("/sync/runtime/features/shell/index.js")).removeShell());
      assert.equal(await stored(page), "");
      await assert.rejects(open("/"), /net::ERR/);
    },
  );

  await story(
    "a reload does not wait on a dead connection, and a slow one still brings a deploy",
    release(1),
    async ({ line, open, deploy }) => {
      const page = await open();
      await outcome(page);
      deploy(release(2));
      // The new version is on its way, and would come long before a reload's patience ends.
      const { opened, open: answer } = gate();
      line.fate = () => opened;
      const giveUp = setTimeout(answer, 10_000);
      await page.reload();
      assert.equal(await outcome(page), "1,1,1 stored");
      clearTimeout(giveUp);
      answer();
      await poll(async () => (await stored(page)).includes('"isSlow":true'), "the late answer to be noted");

      line.fate = ({ url, method }) => (url === "/" || method === "HEAD" ? delay(1500) : undefined);
      await page.reload();
      assert.equal(await outcome(page), "2,2,2 stored");
    },
  );

  await story(
    "what stands in the way is named",
    { ...release(1), "/sync/service-worker.js": WORKER },
    async ({ boot, deploy }) => {
      assert.match(await boot(), /serve it with the header "Service-Worker-Allowed: \/", or import it/);
      deploy({ ...release(1, { worker: "/sw.js" }), "/sw.js": WORKER });
      deploy({ "/": () => ({ body: PAGE, headers: { "cache-control": "private" } }) });
      assert.match(await boot(), /may not be stored, by its Cache-Control/);
      deploy({ "/": PAGE });
      assert.equal(await boot(), "1,1,1 stored");
    },
  );
});
