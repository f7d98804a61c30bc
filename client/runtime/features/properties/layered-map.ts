/** A map that never changes. Its next version shares most of it, so an edit costs the square root of its size. */
export class LayeredMap<Key, Value> implements ReadonlyMap<Key, Value> {
  #base: ReadonlyMap<Key, Value> = new Map();
  /** What differs from the base. With no value, the key is gone. */
  #edits = new Map<Key, Value | undefined>();
  #size = 0;

  get size(): number {
    return this.#size;
  }

  with(edits: ReadonlyMap<Key, Value | undefined>): LayeredMap<Key, Value> {
    const next = new LayeredMap<Key, Value>();
    [next.#base, next.#edits, next.#size] = [this.#base, new Map(this.#edits), this.#size];
    for (const [key, value] of edits) {
      next.#size += Number(value !== undefined) - Number(this.has(key));
      next.#edits.set(key, value);
    }
    if (next.#edits.size ** 2 > next.#size) next.#flat();
    return next;
  }

  get(key: Key): Value | undefined {
    return (this.#edits.has(key) ? this.#edits : this.#base).get(key);
  }

  has(key: Key): boolean {
    return this.get(key) !== undefined;
  }

  keys(): MapIterator<Key> {
    return this.#flat().keys();
  }

  values(): MapIterator<Value> {
    return this.#flat().values();
  }

  entries(): MapIterator<[Key, Value]> {
    return this.#flat().entries();
  }

  [Symbol.iterator](): MapIterator<[Key, Value]> {
    return this.entries();
  }

  forEach(visit: (value: Value, key: Key, map: ReadonlyMap<Key, Value>) => void, self?: unknown): void {
    for (const [key, value] of this) visit.call(self, value, key, this);
  }

  #flat(): ReadonlyMap<Key, Value> {
    if (!this.#edits.size) return this.#base;
    const all = new Map(this.#base);
    for (const [key, value] of this.#edits) {
      if (value === undefined) all.delete(key);
      else all.set(key, value);
    }
    [this.#base, this.#edits] = [all, new Map()];
    return all;
  }
}
