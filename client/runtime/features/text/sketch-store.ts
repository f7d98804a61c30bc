// The unsent edits of one user, which all their tabs share, and which outlast those tabs.

import type { Cancel, Host } from "../../host/host.js";
import type { SketchDisk } from "../../storage/sketch-disk.js";
import { hex } from "../../values/text.js";
import type { UnsentEdits } from "./edit-buffer.js";

/** Unsent edits of one document. A document has one sketch, unless a tab could not add its typing to that. */
export interface Sketch extends UnsentEdits {
  /** The name of its column. */
  readonly column: string;
  readonly key: unknown;
}

export interface StoredSketch extends Sketch {
  readonly id: string;
  /** Those of the token that it was typed under. */
  readonly claims: string;
  /** That of the record in which it last changed, and the tab that changed it. */
  readonly revision: number;
  readonly writer: string;
}

export interface SketchRecord {
  readonly revision: number;
  readonly sketches: readonly StoredSketch[];
  /** The ids of those that were stored in format 1, so that none is imported twice. */
  readonly imported: readonly string[];
}

const NO_RECORD: SketchRecord = { revision: 0, sketches: [], imported: [] };

/** A sketch is sent by the tab that last changed it. After about this long, that tab may be frozen or gone. */
const PATIENCE_MS = 1500;

export class SketchStore {
  /** Whether this tab may show and send what was typed under these claims. */
  accepts = (claims: string): boolean => !claims || claims === this.#claims;
  readonly #claims: string;
  readonly #host: Host;
  readonly #disk: SketchDisk<SketchRecord>;
  readonly #changed: () => void;
  readonly #writer: string;
  #record = NO_RECORD;
  /** How often this tab has found the record changed by another. */
  #surprises = 0;
  #oldRevision = 0;
  #stopWaiting: Cancel | undefined;
  #isReadDue = false;
  #isClosed = false;
  /** Reads and saves take turns. */
  #last: Promise<unknown> = Promise.resolve();

  /** `changed` is called when another tab has changed a sketch, and when one becomes due. */
  constructor(host: Host, disk: SketchDisk<SketchRecord>, claims: string, changed: () => void) {
    this.#host = host;
    this.#disk = disk;
    this.#claims = claims;
    this.#changed = () => this.#isClosed || changed();
    this.#writer = this.newId();
    disk.onChange(() => this.#readSoon(false));
    this.#readSoon(true);
  }

  get sketches(): readonly StoredSketch[] {
    return this.#record.sketches.filter(({ claims }) => this.accepts(claims));
  }

  get revision(): number {
    return this.#record.revision;
  }

  newId(): string {
    return hex(this.#host.randomBytes(6));
  }

  find(id: string): StoredSketch | undefined {
    return this.#record.sketches.find((sketch) => sketch.id === id);
  }

  /** Whether this tab has known of the revision for longer than another tab needs to act on it. */
  isOld(revision: number): boolean {
    return revision <= this.#oldRevision;
  }

  /** Whether it is for this tab to send. */
  isDue({ writer, revision }: StoredSketch): boolean {
    return writer === this.#writer || this.isOld(revision);
  }

  /**
   * Stores a sketch, or erases it, and gives the new revision. It gives nothing, and changes nothing, if another tab
   * has changed the record since the caller last looked.
   */
  save(id: string, sketch: Sketch | undefined): Promise<number | undefined> {
    const surprises = this.#surprises;
    return this.#inTurn(async () => (surprises === this.#surprises ? this.#put(id, sketch, this.#claims) : undefined));
  }

  /** Stores a sketch of format 1, unless some tab has done so. That format has no claims. */
  import(id: string, sketch: Sketch): Promise<void> {
    return this.#inTurn(async () => {
      while (!this.#record.imported.includes(id)) await this.#put(id, sketch, "", [id]);
      this.#changed();
    });
  }

  /** Counts the sketches that wait for other claims. With `isTaken`, they get this tab's. */
  waiting(isTaken?: boolean): Promise<number> {
    const others = () => this.#record.sketches.filter(({ claims }) => !this.accepts(claims));
    return this.#inTurn(async () => {
      const { length } = others();
      if (!isTaken) return length;
      for (let [next] = others(); next; [next] = others()) await this.#put(next.id, next, this.#claims);
      this.#changed();
      return length;
    });
  }

  /** Closes the disk once `saves` have ended. */
  async close(saves: readonly Promise<unknown>[]): Promise<void> {
    this.#isClosed = true;
    this.#stopWaiting?.();
    await Promise.all(saves);
    await this.#inTurn(() => this.#disk.close());
  }

  async #put(
    id: string,
    sketch: Sketch | undefined,
    claims: string,
    imported: string[] = [],
  ): Promise<number | undefined> {
    const revision = this.revision + 1;
    const sketches = this.#record.sketches.filter((other) => other.id !== id);
    if (sketch) sketches.push({ ...sketch, id, claims, revision, writer: this.#writer });
    const record = { revision, sketches, imported: this.#record.imported.concat(imported) };
    if (!(await this.#disk.replace(record))) return void (await this.#read(false));
    this.#record = record;
    return revision;
  }

  #readSoon(isFirst: boolean): void {
    if (this.#isReadDue || this.#isClosed) return;
    this.#isReadDue = true;
    this.#inTurn(() => {
      this.#isReadDue = false;
      return this.#read(isFirst);
    }).catch(this.#host.report);
  }

  async #read(isFirst: boolean): Promise<void> {
    let record = (await this.#disk.read()) ?? NO_RECORD;
    if (record.revision === this.revision) return;
    if (record.revision < this.revision && this.#record.sketches.length) {
      // The browser has cleared the disk, and other tabs may have begun anew.
      const sketches = this.#record.sketches.concat(record.sketches.filter(({ id }) => !this.find(id)));
      record = { ...this.#record, revision: this.revision + 1, sketches };
      if (!(await this.#disk.replace(record))) return this.#read(isFirst);
    }
    this.#record = record;
    this.#surprises++;
    this.#oldRevision = isFirst ? record.revision : Math.min(this.#oldRevision, record.revision);
    this.#wait();
    this.#changed();
  }

  #wait(): void {
    const { revision } = this;
    if (this.#stopWaiting || this.#isClosed || this.isOld(revision)) return;
    this.#stopWaiting = this.#host.after(PATIENCE_MS, () => {
      this.#stopWaiting = undefined;
      this.#oldRevision = revision;
      this.#wait();
      this.#changed();
    });
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const done = this.#last.then(work);
    this.#last = done.catch(() => {});
    return done;
  }
}
