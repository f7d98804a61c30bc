import type { Device } from "../api.js";
import { inOrder } from "../context/clock.js";
import type { Environment } from "./environment.js";
import { type Db, SimTab } from "./tab.js";
import { TabGroup } from "./tab-group.js";

/** One browser. Its users' disks outlast its tabs. */
export class SimDevice implements Device<Db> {
  readonly world: Environment;
  readonly name: string;
  /** Whose token its tabs get when they next ask. */
  user: string;
  isOnline = true;
  tabs: SimTab[] = [];
  readonly groups = new Map<string, TabGroup>();
  readonly disk: (run: () => void) => void;
  #opened = 0;

  constructor(world: Environment, name: string, user: string) {
    this.world = world;
    this.user = user;
    this.name = name;
    this.disk = inOrder((run) => world.clock.soon(world.delay(8), run));

    world.log?.(`${user} signs in on device ${this.name}`);
  }

  group(user: string): TabGroup {
    const group = this.groups.get(user) ?? new TabGroup();
    this.groups.set(user, group);
    return group;
  }

  open(): SimTab {
    const tab = new SimTab(this, `${this.name}${++this.#opened}`);
    this.tabs.push(tab);
    return tab;
  }

  /** With `isSilent`, its open connections are not reset, and only a watchdog finds them dead. */
  goOffline(isSilent = false): void {
    const { network } = this.world;
    this.world.note("offline", `device ${this.name} goes offline`);
    this.isOnline = false;
    for (const request of network.open) if (request.tab.device === this) network.cut(request, isSilent);
  }

  goOnline(): void {
    if (this.isOnline) return;
    this.world.log?.(`device ${this.name} is online`);
    this.isOnline = true;
    for (const tab of this.tabs) tab.wentOnline();
  }

  /** Another user signs in, and the open tabs are not told. */
  switchUser(user: string): void {
    this.world.note("change of user", `${user} signs in on device ${this.name}`);
    this.user = user;
  }
}
