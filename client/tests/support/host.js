// A host whose network and clock the test drives by hand.

import { memoryStorage } from "../../compiled/runtime/storage/memory.js";

/** Lets every promise that is ready run. No time passes. */
export const tick = () => new Promise(setImmediate);

export function tokenFor(sub, serial = 0, exp = undefined) {
  return `e30.${Buffer.from(JSON.stringify({ sub, serial, exp })).toString("base64url")}.signature`;
}

/** Numbers from 0 up to 1, the same for the same seed. */
export function seeded(seed) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return (Math.imul(state ^ (state >>> 16), 0x45d9f3b) >>> 0) / 2 ** 32;
  };
}

/** The seeds that a random test runs: these many, or the one in `SEED`. */
export function seeds(count) {
  return process.env.SEED ? [Number(process.env.SEED)] : Array.from({ length: count }, (_, at) => at + 1);
}

export class FakeHost {
  requests = [];
  reported = [];
  timers = new Set();
  onlineListeners = new Set();
  storage = memoryStorage();
  time = Date.UTC(2027, 0, 1);

  constructor(seed = 1) {
    this.random = seeded(seed);
  }

  network = {
    post: (path, access, text, listener) => {
      const request = new FakeRequest(path, access, text, listener);
      this.requests.push(request);
      return () => {
        request.open = false;
      };
    },
  };

  now = () => this.time;
  report = (error) => this.reported.push(error);
  randomBytes = (count) => Uint8Array.from({ length: count }, () => this.random() * 256);
  after = (ms, run) => enlist(this.timers, { at: this.time + ms, run });
  onOnline = (run) => enlist(this.onlineListeners, run);

  open(path) {
    return this.requests.filter((request) => request.open && request.path === path);
  }

  async advance(ms) {
    const end = this.time + ms;
    for (;;) {
      await tick();
      const [next] = [...this.timers].sort((a, b) => a.at - b.at);
      if (!next || next.at > end) break;
      this.timers.delete(next);
      this.time = next.at;
      next.run();
    }
    this.time = end;
  }
}

function enlist(set, member) {
  set.add(member);
  return () => set.delete(member);
}

class FakeRequest {
  open = true;
  #headed = false;
  #listener;

  constructor(path, access, text, listener) {
    Object.assign(this, { path, ...access, text, body: JSON.parse(text) });
    this.#listener = listener;
  }

  head(status = 200) {
    if (this.open && !this.#headed) this.#listener.head(status);
    this.#headed = true;
  }

  write(text) {
    this.head();
    if (this.open) this.#listener.text(text);
  }

  event(name, data) {
    this.write(eventText(name, data));
  }

  answer(status, body) {
    this.head(status);
    this.write(typeof body === "string" ? body : JSON.stringify(body));
    this.end();
  }

  refuse(status, code, more) {
    this.answer(status, { error: { code, message: code, ...more } });
  }

  end(problem) {
    const { open } = this;
    this.open = false;
    if (open) this.#listener.end(problem);
  }
}

export function eventText(name, data) {
  return `event: ${name}\ndata: ${JSON.stringify(data)}\n\n`;
}
