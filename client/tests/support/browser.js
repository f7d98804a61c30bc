// A model of a browser's locks, channel and disk for one lane. The test decides when each tab gets to run.

import { FakeHost, tick } from "./host.js";
import { World } from "./world.js";

export class FakeBrowser {
  tabs = [];
  numbering;
  records = new Map();
  inbox = new Map();
  term = 1;
  /** The turns to lead. The first has the lock. */
  line = [];
  time = Date.UTC(2027, 0, 1);
  #opened = 0;

  open() {
    const tab = new FakeTab(this, ++this.#opened);
    this.tabs.push(tab);
    return tab;
  }

  /** Runs the tabs that are not frozen until they have nothing to do. */
  async settle() {
    for (;;) {
      await tick();
      const busy = this.tabs.filter((tab) => !tab.frozen && tab.tasks.length);
      if (!busy.length) return;
      for (const tab of busy) tab.tasks.shift()();
    }
  }

  /** Lets a second pass. */
  async second() {
    for (const tab of this.tabs) if (!tab.frozen) await tab.host.advance(1000);
    this.time += 1000;
  }

  leave(leaves) {
    const [holder] = this.line;
    this.line = this.line.filter((turn) => !leaves(turn));
    if (this.line[0] !== holder) this.line[0]?.grant();
  }
}

/** A client, and the `Tabs` that it is given. What it asks of the disk happens at once, and it hears of that later. */
class FakeTab {
  frozen = false;
  tasks = [];
  #browser;
  #receive;
  #watchers = [];
  #turn;
  #taken;
  #queue;

  constructor(browser, serial) {
    this.#browser = browser;
    this.id = `tab${serial}`;
    this.host = Object.assign(new FakeHost(serial), { now: () => browser.time, storage: { open: () => this.#open() } });
    this.world = new World(this.host);
    this.db = this.world.db;
    this.all = this.world.watch("all_items");
  }

  crash() {
    const browser = this.#browser;
    browser.tabs = browser.tabs.filter((tab) => tab !== this);
    browser.leave(({ tab }) => tab === this);
    for (const run of this.#watchers) run();
  }

  post(message) {
    const copy = structuredClone(message);
    for (const tab of this.#browser.tabs) if (tab !== this) tab.tasks.push(() => tab.#receive?.(structuredClone(copy)));
  }

  listen(receive) {
    this.#receive = receive;
  }

  onGone(id, run) {
    const tell = () => this.tasks.push(run);
    const other = this.#browser.tabs.find((tab) => tab.id === id);
    if (other) other.#watchers.push(tell);
    else tell();
  }

  submit(writes) {
    for (const write of writes) this.#browser.inbox.set(write.key, structuredClone(write));
    return this.#later();
  }

  acquire(force) {
    const browser = this.#browser;
    browser.leave(({ tab }) => tab === this);
    return new Promise((resolve) => {
      const turn = { tab: this, grant: () => this.tasks.push(() => resolve(this.#turn === turn)) };
      this.#turn = turn;
      if (force) {
        // The loser is not told, so that only the fence and the reports can stop it.
        Object.assign(browser.line[0] ?? {}, { isLost: true });
        browser.line[0] = turn;
      } else browser.line.push(turn);
      if (browser.line[0] === turn) turn.grant();
    });
  }

  claim() {
    const browser = this.#browser;
    const turn = this.#turn;
    if (turn.isLost) return this.#later();
    const term = ++browser.term;
    const taken = new Set();
    const submitted = () => structuredClone([...browser.inbox.values()].sort((a, b) => (a.key < b.key ? -1 : 1)));
    const first = submitted();
    const handOver = (writes) => {
      const fresh = writes.filter(({ key }) => !taken.has(key));
      if (!turn.take) return;
      for (const { key } of fresh) taken.add(key);
      turn.take(fresh);
    };
    this.#taken = { term, taken, turn };
    this.#read();
    return this.#later({
      term,
      onDeposed: (depose) => Object.assign(turn, { depose }),
      isCurrent: () => this.#later(term === browser.term),
      onSubmitted(take) {
        turn.take = take;
        handOver(first);
      },
      collect: () => this.#later(submitted()).then(handOver),
      resign() {
        turn.take = undefined;
        browser.leave((other) => other === turn);
      },
    });
  }

  async #open() {
    if (!this.#browser.line.length && (await this.acquire(false))) this.lead = await this.claim();
    if (!this.lead) this.#read();
    const queue = () => this.#queue;
    return {
      durable: true,
      tabs: this,
      get queue() {
        return queue();
      },
      takeReplica() {},
      saveReplica: async () => {},
      saveQueue: (saved, removed) => this.#save(saved, removed),
      onOrphan() {},
      close: async () => this.crash(),
    };
  }

  async #save({ records, ...numbering }, removed) {
    const browser = this.#browser;
    const { term, taken, turn } = this.#taken;
    if (term !== browser.term) {
      await this.#later();
      turn.depose();
      throw new Error("fenced");
    }
    browser.numbering = numbering;
    for (const record of records) browser.records.set(record.id, structuredClone(record));
    for (const id of removed) browser.records.delete(id);
    for (const key of taken) browser.inbox.delete(key);
    await this.#later();
  }

  #read() {
    const { numbering, records } = this.#browser;
    this.#queue = numbering && structuredClone({ ...numbering, records: [...records.values()] });
  }

  #later(value) {
    return new Promise((resolve) => this.tasks.push(() => resolve(value)));
  }
}
