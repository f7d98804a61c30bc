import type { SimDevice } from "../browser/device.js";
import { FAULTS } from "../browser/network.js";
import type { SimTab } from "../browser/tab.js";
import type { World } from "../world.js";
import { Workload } from "./workload.js";

const ACTIONS = 40;
const BURST = 6;
const MOST_TABS = 3;
/** Most actions fall among the packets and saves of the last. Some wait for timers. */
const PAUSES_MS = [0, 3, 10, 10, 30, 30, 100, 100, 300, 300, 1000, 2000];

export type Action<Actor = SimTab> = readonly [weight: number, act: (actor: Actor, device: SimDevice) => unknown];

/** Users work at random while things go wrong at random. Then all is mended, and must settle. */
export async function chaos(world: World): Promise<void> {
  const { random } = world;
  const workload = await Workload.start(world);
  const { users } = workload;
  const devices = [users[0], random.pick(users) as string].map((user) => world.device(user));

  async function open(device: SimDevice): Promise<void> {
    if (device.tabs.length >= MOST_TABS) return;
    const tab = device.open();
    for (let count = 1 + random.below(3); count > 0; count--) await workload.subscribe(tab);
  }

  /** Commits and new queries in quick succession, so that they fall within the resyncs that they cause. */
  async function burst(tab: SimTab): Promise<void> {
    for (let left = BURST; left > 0; left--) {
      await (random.chance(0.2) ? workload.subscribe(tab) : workload.outsideCommit(random.chance(0.6), tab.user));
      await world.wait(random.below(60));
    }
  }

  const work: Action[] = [
    [14, (tab) => workload.write(tab)],
    [2, (tab) => workload.retryOrDismiss(tab)],
    [2, (tab) => workload.subscribe(tab)],
    [1, (tab) => workload.unsubscribe(tab)],
    [2, () => workload.outsideCommit(false)],
  ];
  const trouble: Action[] = [
    [2, () => workload.outsideCommit(true)],
    [2, burst],
    [3, (_, device) => open(device)],
    [1, (tab) => tab.close()],
    [2, (tab) => tab.crash()],
    [2, (tab) => tab.freeze()],
    [1, () => world.wait(6000)],
    [1, (_, device) => device.isOnline && device.goOffline(random.chance(0.2))],
    [1, () => world.restartFanout()],
    [1, (_, device) => random.chance(0.3) && device.switchUser(random.pick(users) as string)],
  ];
  const pick = brew(world, work, trouble);

  for (let left = ACTIONS; left > 0; left--) {
    // The first device is the busier, so that its tabs meet.
    const device = devices[Number(random.chance(0.3))] as SimDevice;
    const tab = random.pick(device.tabs.filter(({ isAwake }) => isAwake));
    await (tab ? pick()(tab, device) : open(device));
    await pause(world);
  }

  await calm(world, devices);
  // Each user's queue waits for them.
  for (const device of devices) {
    for (const [user, group] of device.groups) {
      if (group.stores.length) continue;
      for (const tab of device.tabs) tab.close();
      device.user = user;
      await open(device);
      await world.settle();
    }
  }
}

/** Sets the weather, and gives the function that picks the next action. */
export function brew<Actor>(world: World, work: Action<Actor>[], trouble: Action<Actor>[]): () => Action<Actor>[1] {
  const { random } = world;
  const mending: Action<Actor>[] = [
    [2, (_, device) => device.goOnline()],
    [1, (_, device) => random.pick(device.tabs)?.thaw()],
  ];
  // A fault that is always there hides the states that need its absence, so each seed has only some.
  const chosen = [...work, ...mending, ...trouble.filter(() => random.chance(0.7))];
  const actions = chosen.flatMap(([weight, act]) => Array.from({ length: weight }, () => act));
  world.weather(
    random.pick([0, 0.1, 0.3]) as number,
    FAULTS.filter(() => random.chance(0.6)),
  );
  return () => random.pick(actions) as Action<Actor>[1];
}

export function pause(world: World): Promise<void> {
  return world.wait(world.random.below(1 + (world.random.pick(PAUSES_MS) as number)));
}

/** Mends all, and lets it settle. */
export function calm(world: World, devices: readonly SimDevice[]): Promise<void> {
  world.weather(0);
  for (const device of devices) {
    device.goOnline();
    for (const tab of device.tabs) tab.thaw();
  }
  return world.settle();
}
