// The simulator's model of a browser, driven by hand: the test decides when each tab gets to run.

import { SimStore, TabGroup } from "../../compiled/runtime/sim/browser/tab-group.js";
import { FakeHost, tick } from "./host.js";
import { NO_RECENT, World } from "./world.js";

export class FakeBrowser {
  tabs = [];
  group = new TabGroup();
  time = Date.UTC(2027, 0, 1);
  #opened = 0;

  /** With the usual schema, the tab shows all items. */
  open(schema = undefined, options = NO_RECENT) {
    const tab = new FakeTab(this, ++this.#opened, schema, options);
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
}

/** A client and its store. What it asks of the disk happens at once, and it hears of that later. */
class FakeTab {
  frozen = false;
  isInDebugger = false;
  tasks = [];
  #browser;
  #store;

  constructor(browser, serial, schema, options) {
    this.#browser = browser;
    this.#store = new SimStore(browser.group, `tab${serial}`, {
      later: (run) => this.tasks.push(run),
      disk: (run) => run(),
      copy: structuredClone,
      losesMessages: () => this.isInDebugger,
      // So only the fence and the reports can stop a leader.
      hearsOfTheft: () => false,
    });
    const storage = { open: () => this.#store.open() };
    this.host = Object.assign(new FakeHost(serial), { now: () => browser.time, storage });
    this.world = new World(this.host, undefined, schema, options);
    this.db = this.world.db;
    this.all = schema ? undefined : this.world.watch("all_items");
  }

  crash() {
    this.#browser.tabs = this.#browser.tabs.filter((tab) => tab !== this);
    this.#store.leave();
  }
}
