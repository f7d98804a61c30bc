// The airplane test: one user works offline while another works online, and then all must converge.

import type { Flight, Schedule } from "../api.js";
import type { SimDevice } from "../browser/device.js";
import type { Db, SimTab } from "../browser/tab.js";
import type { World } from "../world.js";
import { Workload } from "./workload.js";

const WEEK_MS = 7 * 24 * 3600 * 1000;

/** What the two users do. */
interface Script {
  readonly users: readonly [string, string, ...string[]];
  subscribe(tab: SimTab): unknown;
  aboard(tab: SimTab): unknown;
  ground(tab: SimTab): unknown;
  landed?(tab: SimTab): unknown;
}

interface Trip {
  readonly world: World;
  readonly plane: SimDevice;
  /** The tab that the flyer is using. */
  tab: SimTab;
  /** Opens one more tab, and goes on in that. */
  open(): Promise<void>;
  work(): unknown;
  /** The other user works, and then leaves. */
  meanwhile(): Promise<void>;
}

/** Each starts online and quiet, and ends with the flyer's tabs open. */
const SCHEDULES: Readonly<Record<Schedule, (trip: Trip) => Promise<void>>> = {
  async round_trip(trip) {
    await takeOff(trip);
    await trip.work();
    await trip.meanwhile();
  },

  async lost_answer(trip) {
    const { world, plane } = trip;
    for (const request of world.network.open) if (request.tab.device === plane) world.network.cut(request, true);
    world.weather(1, ["stalled"]);
    await trip.work();
    await world.wait(2000);
    world.weather(0);
    plane.goOffline();
    await trip.meanwhile();
    await world.wait(45_000);
  },

  async reload(trip) {
    await SCHEDULES.round_trip(trip);
    trip.tab.close();
    await trip.world.settle();
    await trip.open();
  },

  async crash(trip) {
    await takeOff(trip);
    await trip.work();
    await trip.world.settle();
    trip.tab.crash();
    await trip.open();
    await trip.meanwhile();
  },

  async two_tabs(trip) {
    const first = trip.tab;
    await takeOff(trip);
    await trip.open();
    first.freeze();
    await trip.work();
    await trip.meanwhile();
    await trip.world.wait(7000);
    first.thaw();
  },

  async long_haul(trip) {
    await SCHEDULES.round_trip(trip);
    trip.tab.freeze();
    await trip.world.restartFanout();
    await trip.world.wait(WEEK_MS);
    trip.tab.thaw();
  },

  async bumpy_landing(trip) {
    const { world, plane } = trip;
    await SCHEDULES.round_trip(trip);
    world.weather(0.5);
    for (let bump = 0; bump < 4; bump++) {
      plane.goOnline();
      await world.wait(world.random.below(400));
      plane.goOffline();
      await world.wait(world.random.below(400));
    }
    world.weather(0);
    await world.wait(125_000);
  },
};

export const SCHEDULE_NAMES = Object.keys(SCHEDULES) as Schedule[];

export async function airplane(world: World, schedule: Schedule, flight?: Flight<Db>): Promise<void> {
  if (!SCHEDULE_NAMES.includes(schedule)) {
    throw new RangeError(`airplane: there is no schedule "${schedule}", only ${SCHEDULE_NAMES.join(", ")}`);
  }
  const script = await (flight ? told(world, flight) : generated(world));
  const plane = world.device(script.users[0]);
  const other = world.device(script.users[1]).open();
  const trip: Trip = {
    world,
    plane,
    tab: plane.open(),
    async open() {
      trip.tab = plane.open();
      await script.subscribe(trip.tab);
      await world.settle();
    },
    work: () => script.aboard(trip.tab),
    async meanwhile() {
      await script.ground(other);
      await world.settle();
      other.close();
      await world.settle();
    },
  };
  for (const tab of [trip.tab, other]) await script.subscribe(tab);
  await world.settle();
  const loaded = trip.tab.observer.last?.shown.length ?? 0;

  await SCHEDULES[schedule](trip);
  await world.wait(3000);
  const states = trip.tab.observer.results.map(({ state }) => state);
  if (states.includes("success") || states.filter((state) => state === "stale").length < Math.min(1, loaded)) {
    world.fail(7, `${trip.tab.name} is offline, and its queries are ${states} where they should be stale`);
  }
  plane.goOnline();
  await world.settle();
  await script.landed?.(trip.tab);
}

async function takeOff({ world, plane }: Trip): Promise<void> {
  plane.goOffline();
  await world.settle();
}

async function told(world: World, flight: Flight<Db>): Promise<Script> {
  await flight.setup(world);
  return {
    users: flight.users,
    subscribe: (tab) => flight.queries(tab.db).map((query) => tab.watch(query)),
    aboard: ({ db }) => flight.aboard(db),
    ground: ({ db }) => flight.ground?.(db, world),
    landed: ({ db }) => flight.landed?.(db, world),
  };
}

async function generated(world: World): Promise<Script> {
  const workload = await Workload.start(world);
  const repeat = async (times: number, act: () => Promise<void>) => {
    for (let left = times; left > 0; left--) await act();
  };
  return {
    users: workload.users,
    subscribe: (tab) => repeat(3, () => workload.subscribe(tab, tab.device.isOnline)),
    aboard: (tab) => repeat(8, () => workload.write(tab)),
    async ground(tab) {
      await repeat(4, () => workload.write(tab));
      await repeat(3, () => workload.outsideCommit(world.random.chance(0.3)));
    },
  };
}
