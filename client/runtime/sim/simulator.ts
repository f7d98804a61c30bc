import type { ClientSchema } from "../core/internals.js";
import type { Seeded, Simulator } from "./api.js";
import type { Db } from "./browser/tab.js";
import { Counters } from "./context/counters.js";
import { ModelServer } from "./context/model-server.js";
import { airplane, SCHEDULE_NAMES } from "./scenarios/airplane.js";
import { World } from "./world.js";

/** `SyncSim`. `model` is what the server needs to know of the schema. */
export function simulator(schema: ClientSchema, model: string): Simulator<Db> {
  async function run<T>(story: (world: World) => Promise<T>, { seed = 1 }: Seeded = {}): Promise<T> {
    if (seed !== seed >>> 0) throw new RangeError(`the seed must be an integer from 0 to ${2 ** 32 - 1}`);
    const server = new ModelServer(model);
    try {
      return await new World({ schema, server, seed, counters: new Counters(), isTraced: true }).tell(story);
    } finally {
      await server.close();
    }
  }

  return {
    schedules: SCHEDULE_NAMES,
    run,
    airplane: (schedule, flight, options) => run((world) => airplane(world, schedule, flight), options),
  };
}
