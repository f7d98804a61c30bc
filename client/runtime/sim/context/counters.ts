/** Counts of what was exercised, by name. */
export class Counters {
  readonly #counts = new Map<string, number>();

  add(name: string, count = 1): void {
    this.#counts.set(name, this.get(name) + count);
  }

  get(name: string): number {
    return this.#counts.get(name) ?? 0;
  }

  /** The counts whose names are `group`, a space and something more, sorted by that. */
  within(group: string): [string, number][] {
    const found = [...this.#counts].filter(([name]) => name.startsWith(`${group} `));
    return found.map(([name, count]): [string, number] => [name.slice(group.length + 1), count]).sort();
  }
}
