// One user's unsent text, as one value under `sketches/`.

import type { SketchDisk } from "../sketch-disk.js";
import { decode, encode } from "./codec.js";
import { path, type Space } from "./space.js";

const KEY = path("sketches");

/** A space has one writer, so no other can have replaced the record. */
export function sketchesIn(space: Space): SketchDisk {
  return {
    async read() {
      const [found] = await space.read(KEY);
      return found && decode(found[1]);
    },
    replace: (record) => space.inTurn(() => space.write(new Map([[KEY, encode(record)]]))).then(() => true),
    onChange() {},
    async close() {},
  };
}
