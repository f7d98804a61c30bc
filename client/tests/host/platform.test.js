import assert from "node:assert/strict";
import { test } from "node:test";
import { platformHost } from "../../compiled/runtime/platform.js";

/** Everything that the host tells its listener of a response whose body comes in these chunks. */
function receive(t, chunks) {
  const fetch = t.mock.method(globalThis, "fetch", async () => new Response(ReadableStream.from(chunks)));
  return new Promise((resolve) => {
    let text = "";
    platformHost({ url: "http://127.0.0.1/api" }).network.post("v1/stream", "token", "{}", {
      head() {},
      text(chunk) {
        text += chunk;
      },
      end: (problem) => resolve({ url: String(fetch.mock.calls[0].arguments[0]), text, problem }),
    });
  });
}

test("text arrives whole wherever its bytes are cut", async (t) => {
  const text = "a\ufeffé😀b\ufeffc";
  const bytes = new TextEncoder().encode(text);
  for (let first = 0; first <= bytes.length; first++) {
    for (let second = first; second <= bytes.length; second++) {
      const chunks = [bytes.slice(0, first), bytes.slice(first, second), bytes.slice(second)];
      assert.deepEqual(await receive(t, chunks), { url: "http://127.0.0.1/api/v1/stream", text, problem: undefined });
    }
  }
});

test("a url that cannot work is refused at once", () => {
  for (const url of [undefined, "localhost:4700", "/relative"]) assert.throws(() => platformHost({ url }), TypeError);
});
