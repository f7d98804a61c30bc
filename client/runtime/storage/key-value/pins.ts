// One user's pins and eviction receipts, as one value under `pins/`.

import type { Eviction } from "../../api/client.js";
import type { Call } from "../../schema/call.js";
import { MAX_EVICTIONS, type PinStore } from "../store.js";
import { decode, encode } from "./codec.js";
import { path, type Space } from "./space.js";

const KEY = path("pins");

export class KeyValuePins implements PinStore {
  contents: PinStore["contents"] = { pinned: [], evictions: [] };
  onChange: (() => void) | undefined;
  readonly #space: Space;

  constructor(space: Space) {
    this.#space = space;
  }

  async load(): Promise<void> {
    for (const [, value] of await this.#space.read(KEY)) this.contents = decode(value);
  }

  setPin(call: Call, isPinned: boolean): Promise<void> {
    return this.#change(({ pinned }) => ({
      pinned: pinned.filter(({ json }) => json !== call.json).concat(isPinned ? call : []),
    }));
  }

  evicted({ name, args }: Call, reason: Eviction["reason"], rows: number): Promise<void> {
    const receipt = { name, args, reason, rows, at: Date.now() };
    return this.#change(({ evictions }) => ({ evictions: [...evictions, receipt].slice(-MAX_EVICTIONS) }));
  }

  /** Nothing deletes a file to make room, and only the app knows its size. */
  async space() {
    return { bytes: 0, quota: 0, persisted: true };
  }

  #change(edit: (before: PinStore["contents"]) => Partial<PinStore["contents"]>): Promise<void> {
    return this.#space.inTurn(async () => {
      const contents = { ...this.contents, ...edit(this.contents) };
      await this.#space.write(new Map([[KEY, encode(contents)]]));
      this.contents = contents;
      this.onChange?.();
    });
  }
}
