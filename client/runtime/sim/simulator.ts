import type { ClientSchema } from "../core/internals.js";
import { airplane, SCHEDULE_NAMES } from "./airplane.js";
import type { Seeded, Simulator } from "./api.js";
import { Authority } from "./authority.js";
import type { Db } from "./tab.js";
import { Tally } from "./tally.js";
import { World } from "./world.js";

/** `SyncSim`. `model` is what the authority needs to know of the schema. */
export function simulator(schema: ClientSchema, model: string): Simulator<Db> {
  async function run<T>(story: (world: World) => Promise<T>, { seed = 1 }: Seeded = {}): Promise<T> {
    if (seed !== seed >>> 0) throw new RangeError(`the seed must be an integer from 0 to ${2 ** 32 - 1}`);
    const authority = new Authority(model);
    try {
      return await new World({ schema, authority, seed, tally: new Tally(), isTraced: true }).tell(story);
    } finally {
      await authority.close();
    }
  }

  return {
    schedules: SCHEDULE_NAMES,
    run,
    airplane: (schedule, flight, options) => run((world) => airplane(world, schedule, flight), options),
  };
}
