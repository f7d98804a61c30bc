// A model of the record of unsent text that the tabs of one user share.

import type { SketchDisk } from "../../storage/sketch-disk.js";

type Stored = { readonly revision: number };

/** What a tab needs of its store. */
interface Access {
  later(run: () => void): void;
  transact<T>(work: () => T): Promise<T>;
}

export class SharedSketches {
  record: Stored | undefined;
  readonly #listeners = new Map<Access, () => void>();

  open(access: Access): SketchDisk {
    const replace = (record: Stored) => {
      if (record.revision <= (this.record?.revision ?? 0)) return false;
      this.record = record;
      for (const [other, run] of this.#listeners) if (other !== access) other.later(run);
      return true;
    };
    return {
      read: () => access.transact(() => this.record),
      replace: (record) => access.transact(() => replace(record)),
      onChange: (run) => void this.#listeners.set(access, run),
      close: async () => void this.#listeners.delete(access),
    };
  }
}
