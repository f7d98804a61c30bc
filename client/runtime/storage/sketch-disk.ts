// Where the text that a user has typed waits to be sent. `features/text` uses it.

/** One record that all of a user's tabs read and replace. Each version of it has a higher revision than the last. */
export interface SketchDisk<Stored extends { readonly revision: number } = { readonly revision: number }> {
  read(): Promise<Stored | undefined>;
  /** Replaces the record, unless the disk has this revision or a later one already. Returns whether it did. */
  replace(record: Stored): Promise<boolean>;
  /** Calls `run` after another tab has replaced the record, or the disk has lost it. */
  onChange(run: () => void): void;
  close(): Promise<void>;
}
