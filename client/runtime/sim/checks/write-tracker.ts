// Law 5: every write that was made, and what became of it.

import type { Write, WriteList } from "../../api/client.js";
import type { RefusedWrite } from "../../protocol/messages.js";
import type { SavedQueue, SavedWrite } from "../../storage/records.js";
import type { Context } from "../context/context.js";
import { encode } from "../context/values.js";

/** A tab, as the author of writes. */
export interface Writer {
  readonly name: string;
  readonly device: object;
  readonly user: string;
  readonly isAwake: boolean;
  isOwn(made: Made): boolean;
}

export interface Made {
  readonly serial: number;
  readonly tab: Writer;
  readonly name: string;
  readonly kind: Write["kind"];
  /** The call, as the server reads it. */
  readonly json: string;
  readonly at: number;
  /** Unknown until it is stored, since the tab may be changing users. */
  user?: string;
  decision?: Decision;
  /** The app was told that it is on disk, or that all is. */
  isSafe?: boolean;
  /** The failure that its own tab told the app of, by a dead letter or by its promise. */
  told?: string;
  isDismissed?: boolean;
}

export interface Decision extends Partial<RefusedWrite> {
  readonly n: number;
  readonly commit: number;
}

/** Postgres refuses an accepted write only for lost access, a purged row, a key that is taken, or an overflow. */
const EXITS = /^(P0002|42501|23503|22003|23505 .*_pkey)/;

export class WriteTracker {
  readonly all: Made[] = [];
  readonly #context: Context;
  /** Two calls may be equal, so a write is known by the object that holds its arguments, and by each copy of that. */
  readonly #byArgs = new WeakMap<object, Made>();
  /** By client and number, as the disk last had them. */
  readonly #numbered = new Map<string, SavedWrite>();
  readonly #lastDecided = new Map<string, Made>();

  constructor(context: Context) {
    this.#context = context;
  }

  add(tab: Writer, { name, kind, args }: Omit<Write, "id">): Made {
    const json = encode({ name, args });
    const made = { serial: this.all.length + 1, tab, name, kind, json, at: this.#context.clock.now };
    this.all.push(made);
    this.#byArgs.set(args, made);
    this.#context.counters.add("writes");
    this.#context.log?.(`${tab.name} writes #${made.serial}: ${name} ${encode(args)}`);
    return made;
  }

  find({ args }: Pick<Write, "args">): Made {
    return this.#byArgs.get(args) as Made;
  }

  /** A deep copy, in which each write is still known. */
  readonly copy = <T>(value: T): T => {
    if (typeof value !== "object" || !value || value instanceof Uint8Array) return value;
    if (Array.isArray(value)) return value.map(this.copy) as T;
    const copy = { ...value };
    for (const name in copy) if (typeof copy[name] === "object") copy[name] = this.copy(copy[name]);
    if ("ref" in copy && "args" in copy) this.#byArgs.set(copy.args as object, this.find(value as unknown as Write));
    return copy;
  };

  saved(user: string, { client, settled, records }: SavedQueue): void {
    const queued = records.filter((record) => !record.failure).sort((a, b) => a.id - b.id) as SavedWrite[];
    for (const [at, record] of queued.entries()) {
      this.#numbered.set(`${client} ${settled + at + 1}`, record);
      this.find(record).user ??= user;
    }
  }

  /** The writes in a request, by their numbers. */
  sent(user: string, body: string): Map<number, Made> {
    const { client, first, writes } = JSON.parse(body) as { client: string; first: number; writes: Write[] };
    const spell = ({ name, args }: Write) => JSON.stringify([name, args]);
    const sent = new Map<number, Made>();
    for (const [at, write] of writes.entries()) {
      const record = this.#numbered.get(`${client} ${first + at}`);
      if (!record || spell(JSON.parse(record.json)) !== spell(write)) {
        this.#context.fail(5, `${write.name} was sent as number ${first + at}, which the disk does not have it as`);
        continue;
      }
      const made = this.find(record);
      if (made.user !== user) this.#context.fail(6, `write #${made.serial} of ${made.user} was sent as ${user}`);
      sent.set(first + at, made);
    }
    return sent;
  }

  decided(made: Made, decision: Decision): void {
    const context = this.#context;
    const { serial, tab, name } = made;
    const { commit, sqlstate, constraint, message } = decision;
    context.log?.(`commit ${commit} ${sqlstate ? `refuses #${serial}: ${message}` : `applies #${serial}`}`);
    context.counters.add(`${sqlstate ? "refused" : "applied"} ${name}`);
    if (made.decision) context.fail(5, `write #${serial} was decided twice`);
    const last = this.#lastDecided.get(`${tab.name} ${made.user}`);
    if (last && last.serial > serial)
      context.fail(5, `write #${serial} was decided after #${last.serial} of the same tab`);
    if (made.told && made.told !== "closed")
      context.fail(5, `write #${serial} was sent after it had ended as ${made.told}`);
    if (sqlstate && made.kind === "accepted" && !EXITS.test(`${sqlstate} ${constraint}`)) {
      context.fail(1, `accepted write #${serial} was refused: ${message}`);
    }
    made.decision = decision;
    this.#lastDecided.set(`${tab.name} ${made.user}`, made);
  }

  /** Holds the lists of a tab that is quiet against all that its user wrote on its device. */
  audit(tab: Writer, user: string, { failed, dead }: WriteList): void {
    const listed = new Set([...failed, ...dead].map((write) => "args" in write && this.find(write)));
    for (const made of this.all) {
      const { serial, decision, told } = made;
      if (made.tab.device !== tab.device || (made.user ?? made.tab.user) !== user || made.isDismissed) continue;
      const isWithItsTab = made.tab.isAwake && made.tab.isOwn(made);
      // A call's promise tells of its end, and goes with its tab.
      const isVisible = listed.has(made) || (made.kind === "server" ? told || !isWithItsTab : told === "closed");
      if (decision?.sqlstate && !isVisible) {
        this.#context.fail(5, `write #${serial} was refused, and ${tab.name} does not list it`);
      } else if (!decision && !isVisible && !told && (made.isSafe || isWithItsTab)) {
        this.#context.fail(5, `write #${serial} is lost: it was never applied, and ${tab.name} does not list it`);
      } else if (decision?.sqlstate && made.kind === "accepted" && isWithItsTab && !told) {
        this.#context.fail(5, `accepted write #${serial} was refused, and onDeadLetter was not called in its tab`);
      }
    }
  }
}
