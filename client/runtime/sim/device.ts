import type { Device } from "./api.js";
import { inOrder } from "./clock.js";
import { Lane } from "./lane.js";
import { type Db, SimTab } from "./tab.js";
import type { World } from "./world.js";

/** One browser. Its users' disks outlast its tabs. */
export class SimDevice implements Device<Db> {
  readonly world: World;
  readonly name: string;
  /** Whose token its tabs get when they next ask. */
  user: string;
  isOnline = true;
  tabs: SimTab[] = [];
  readonly lanes = new Map<string, Lane>();
  readonly disk: (run: () => void) => void;
  #opened = 0;

  constructor(world: World, user: string) {
    this.world = world;
    this.user = user;
    this.name = String.fromCharCode(65 + (world.devices.length % 26)).repeat(1 + world.devices.length / 26);
    this.disk = inOrder((run) => world.clock.soon(world.delay(8), run));
    world.devices.push(this);
    world.log?.(`${user} signs in on device ${this.name}`);
  }

  lane(user: string): Lane {
    const lane = this.lanes.get(user) ?? new Lane();
    this.lanes.set(user, lane);
    return lane;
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
