import { Judge } from "../checks/judge.js";
import type { TabObserver } from "../checks/tab-observer.js";
import { WriteTracker } from "../checks/write-tracker.js";
import { Context } from "../context/context.js";
import { Network } from "./network.js";

/** All that is around a simulated browser. */
export class Environment extends Context {
  readonly tracker = new WriteTracker(this);
  readonly judge = new Judge(this);
  readonly network = new Network(this, this.tracker);
  /** The tab whose code the step at hand runs. */
  running: { readonly observer: TabObserver } | undefined;
}
