import type { Cells } from "../../protocol/wire.js";
import type { RowId } from "../../schema/schema.js";
import type { SavedRows } from "../records.js";

/** IndexedDB charges by the record far more than by the byte, but a change to one row writes its whole page. */
const PAGE_SIZE = 65_536;
/** What a row counts for, beside its text. */
const ROW_SIZE = 160;

interface Page {
  readonly number: number;
  /** The size of each of its rows. */
  readonly rows: Map<RowId, number>;
  size: number;
}

/** Where one scope's rows are on disk. */
export class Paging {
  readonly #rows: SavedRows["rows"];
  readonly #pages: Page[] = [];
  readonly #pageOf = new Map<RowId, Page>();
  readonly #changed = new Set<RowId>();

  constructor({ rows }: SavedRows) {
    this.#rows = rows;
    this.outdate();
  }

  /** Notes that these rows have changed, or that any may have. */
  outdate(ids: Iterable<RowId> = [...this.#pageOf.keys(), ...this.#rows.keys()]): void {
    for (const id of ids) this.#changed.add(id);
  }

  /** Gives each changed row a page or takes it off its own, and yields the number and the rows of those pages. */
  *takeChanged(): Generator<[number, unknown[]]> {
    const touched = new Set<Page>();
    let free = 0;
    for (const id of this.#changed) {
      let page = this.#pageOf.get(id);
      if (page) {
        page.size -= page.rows.get(id) as number;
        page.rows.delete(id);
        this.#pageOf.delete(id);
        touched.add(page);
      }
      const cells = this.#rows.get(id)?.cells;
      if (!cells) continue;
      const size = sizeOf(cells);
      while (!page || (page.size && page.size + size > PAGE_SIZE)) {
        if (page && page === this.#pages[free]) free++;
        page = this.#pages[free] ??= { number: free, rows: new Map(), size: 0 };
      }
      page.size += size;
      page.rows.set(id, size);
      this.#pageOf.set(id, page);
      touched.add(page);
    }
    this.#changed.clear();
    for (const { number, rows } of touched) yield [number, Array.from(rows.keys(), (id) => this.#rows.get(id)?.cells)];
  }
}

function sizeOf(cells: Cells): number {
  return cells.reduce((sum: number, cell) => sum + String(cell).length, ROW_SIZE);
}
