import { inOrder } from "./clock.js";
import { Lane } from "./lane.js";
import { SimTab } from "./tab.js";
/** One browser. Its users' disks outlast its tabs. */
export class SimDevice {
    world;
    name;
    /** Whose token its tabs get when they next ask. */
    user;
    isOnline = true;
    tabs = [];
    lanes = new Map();
    disk;
    #opened = 0;
    constructor(world, user) {
        this.world = world;
        this.user = user;
        this.name = String.fromCharCode(65 + (world.devices.length % 26)).repeat(1 + world.devices.length / 26);
        this.disk = inOrder((run) => world.clock.soon(world.delay(8), run));
        world.devices.push(this);
        world.log?.(`${user} signs in on device ${this.name}`);
    }
    lane(user) {
        const lane = this.lanes.get(user) ?? new Lane();
        this.lanes.set(user, lane);
        return lane;
    }
    open() {
        const tab = new SimTab(this, `${this.name}${++this.#opened}`);
        this.tabs.push(tab);
        return tab;
    }
    /** With `isSilent`, its open connections are not reset, and only a watchdog finds them dead. */
    goOffline(isSilent = false) {
        const { network } = this.world;
        this.world.note("offline", `device ${this.name} goes offline`);
        this.isOnline = false;
        for (const request of network.open)
            if (request.tab.device === this)
                network.cut(request, isSilent);
    }
    goOnline() {
        if (this.isOnline)
            return;
        this.world.log?.(`device ${this.name} is online`);
        this.isOnline = true;
        for (const tab of this.tabs)
            tab.wentOnline();
    }
    /** Another user signs in, and the open tabs are not told. */
    switchUser(user) {
        this.world.note("change of user", `${user} signs in on device ${this.name}`);
        this.user = user;
    }
}
