import type { DeadLetter, WriteList } from "../api/client.js";
import type { Failure } from "../api/states.js";
import type { Intent } from "../replica/prediction.js";
import type { Replica } from "../replica/replica.js";
import type { SavedWrite } from "../storage/records.js";
import type { Draft } from "./outbox.js";
import { describe } from "./queue.js";

/** Writes made before the token has said whose they are, and their store is open. */
export class Drafts {
  readonly #replica: () => Replica;
  readonly #deadLetter: (letter: DeadLetter) => void;
  readonly #ended: (write: SavedWrite, failure: Failure) => void;
  readonly #shown = new Map<Draft, Intent>();
  #list: WriteList | undefined;

  constructor(
    replica: () => Replica,
    deadLetter: (letter: DeadLetter) => void,
    ended: (write: SavedWrite, failure: Failure) => void,
  ) {
    this.#replica = replica;
    this.#deadLetter = deadLetter;
    this.#ended = ended;
  }

  add(draft: Draft, ops: Intent["ops"]): void {
    const intent = { kind: draft.kind, ops };
    this.#shown.set(draft, intent);
    this.#replica().add(intent);
    this.#list = undefined;
  }

  take(): Draft[] {
    const drafts = [...this.#shown.keys()];
    this.#shown.clear();
    this.#list = undefined;
    return drafts;
  }

  /** Ends the drafts that `ends` picks. */
  abandon(failure: Failure, ends: (draft: Draft) => unknown): void {
    const gone: Intent[] = [];
    for (const [at, [draft, intent]] of [...this.#shown].entries()) {
      if (!ends(draft)) continue;
      this.#shown.delete(draft);
      gone.push(intent);
      const write = { ...draft, id: at + 1 };
      this.#ended(write, failure);
      if (draft.waiter) draft.waiter(failure);
      else this.#deadLetter({ ...describe(write), failure });
    }
    this.#replica().revise(gone);
    this.#list = undefined;
  }

  list(): WriteList {
    this.#list ??= {
      queued: Array.from(this.#shown.keys(), (draft, at) => describe({ ...draft, id: at + 1 })),
      failed: [],
      dead: [],
    };
    return this.#list;
  }
}
