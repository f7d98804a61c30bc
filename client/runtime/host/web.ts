import type { Options, StreamedResponse } from "../api/client.js";
import type { Storage } from "../storage/store.js";
import type { Cancel, Host, ResponseListener } from "./host.js";

/** The host that browsers and Node provide, with the storage that `storageFor` has for the server's address. */
export function webHost({ url, fetch }: Pick<Options, "url" | "fetch">, storageFor: (server: string) => Storage): Host {
  if (typeof url !== "string") throw new TypeError("connect: url must be a string");
  const base = new URL(url.replace(/\/*$/, "/"), globalThis.location?.href);
  if (!/^https?:$/.test(base.protocol)) throw new TypeError("connect: url must start with http:// or https://");
  return {
    network: {
      post(path, { token, share }, body, listener) {
        const abort = new AbortController();
        const headers = {
          "content-type": "application/json",
          ...(token && { authorization: `Bearer ${token}` }),
          ...(share && { "ship-share": share }),
        };
        let finished = false;
        const request = { method: "POST", headers, body, signal: abort.signal };
        const send = () => (fetch ?? globalThis.fetch)(new URL(path, base).href, request);
        void relay(send, abort.signal, listener, () => {
          finished = true;
        });
        // Aborting is not free, even when there is nothing left to stop.
        return () => finished || abort.abort();
      },
    },
    storage: storageFor(base.href),
    now: Date.now,
    after(ms, run) {
      const timer = setTimeout(run, ms);
      return () => clearTimeout(timer);
    },
    onOnline: (run) => listen("online", run),
    guardPage: () => listen("beforeunload", (event) => event.preventDefault()),
    randomBytes: (count) => crypto.getRandomValues(new Uint8Array(count)),
    report,
  };
}

export function report(error: unknown): void {
  console.error(error);
}

function listen(type: string, listener: (event: Event) => void): Cancel {
  globalThis.addEventListener?.(type, listener);
  return () => globalThis.removeEventListener?.(type, listener);
}

async function relay(
  send: () => Promise<StreamedResponse>,
  signal: AbortSignal,
  listener: ResponseListener,
  finish: () => void,
): Promise<void> {
  const cancelled = () => signal.aborted;
  let problem: string | undefined;
  try {
    const response = await send();
    if (!cancelled()) listener.head(response.status);
    const reader = response.body?.getReader();
    const decode = chunkDecoder();
    while (reader) {
      const { value } = await reader.read();
      if (!value || cancelled()) break;
      listener.text(decode(value));
    }
    finish();
  } catch (error) {
    // Node's message is the same for every cause.
    const { message, cause } = error as Error;
    problem = (cause instanceof Error && cause.message) || message;
  }
  if (!cancelled()) listener.end(problem);
}

/** Decoding in streaming mode is several times slower, so it is kept for chunks that may split a character. */
function chunkDecoder(): (chunk: Uint8Array) => string {
  const [whole, streaming] = [0, 1].map(() => new TextDecoder("utf-8", { ignoreBOM: true })) as [
    TextDecoder,
    TextDecoder,
  ];
  let split = false;
  return (chunk) => {
    const wasSplit = split;
    split = (chunk.at(-1) ?? 0xff) >= 0x80;
    return wasSplit || split ? streaming.decode(chunk, { stream: true }) : whole.decode(chunk);
  };
}
