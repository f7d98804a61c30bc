// How a replica is laid out on a disk: a head that numbers its scopes, and pages of rows. A page is the JSON of a list,
// in which each row has its cells and then the numbers of the scopes that hold it. So a row is stored once.

import type { Cells } from "../protocol/wire.js";
import type { RowId } from "../schema/schema.js";
import type { Head, SavedReplica, SavedScope } from "./records.js";
import type { ChangedRows } from "./store.js";

/** A disk charges by the record far more than by the byte, but a change to one row writes its whole page. */
const PAGE_SIZE = 65_536;
/** What a row counts for, beside its text. */
const ROW_SIZE = 160;

export interface SavedHead extends Head {
  /** Those that the rows were read under. */
  readonly claims?: string;
  /** In format 1 a scope has no number, and has pages of its own that hold only cells. */
  readonly scopes: readonly (Omit<SavedScope, "rows"> & { readonly number?: number })[];
}

interface Page {
  readonly number: number;
  readonly rows: Set<PagedRow>;
  size: number;
}

interface PagedRow {
  readonly cells: Cells;
  readonly page: Page;
  holders: readonly number[];
}

interface PagedScope {
  readonly number: number;
  readonly rows: Map<RowId, PagedRow>;
  /** Unset if any row may have changed. */
  changed: RowId[] | undefined;
}

/** Where a replica's rows are on a disk that held none at first. */
export class Paging {
  readonly #pages: Page[] = [];
  readonly #scopes = new Map<SavedScope, PagedScope>();
  /** Scopes that have a row in common share its cells. */
  readonly #rows = new Map<Cells, PagedRow>();
  #numbers = 0;

  outdate(changed: ChangedRows): void {
    for (const [scope, ids] of changed) {
      const paged = this.#scopes.get(scope);
      if (paged && !ids) paged.changed = undefined;
      for (const id of ids ?? []) paged?.changed?.push(id);
    }
  }

  /** What to write, for the disk to have `replica`. A page with no text is to be deleted. */
  take(replica: SavedReplica, claims: string): [SavedHead, pages: [number, string | undefined][]] {
    const touched = new Set<Page>();
    let free = 0;
    const leave = (row: PagedRow, number: number) => {
      touched.add(row.page);
      row.holders = row.holders.filter((other) => other !== number);
      if (row.holders.length) return;
      row.page.rows.delete(row);
      row.page.size -= sizeOf(row.cells);
      this.#rows.delete(row.cells);
    };
    const place = (cells: Cells, near: Page | undefined) => {
      const size = sizeOf(cells);
      let page = near;
      while (!page || (page.size && page.size + size > PAGE_SIZE)) {
        if (page && page === this.#pages[free]) free++;
        page = this.#pages[free] ??= { number: free, rows: new Set(), size: 0 };
      }
      const row = { cells, page, holders: [] };
      page.size += size;
      page.rows.add(row);
      this.#rows.set(cells, row);
      return row;
    };
    const kept = new Set(replica.scopes);
    for (const [scope, { rows, number }] of this.#scopes) {
      if (!kept.has(scope) && this.#scopes.delete(scope)) for (const row of rows.values()) leave(row, number);
    }
    const scopes = replica.scopes.map((scope) => {
      const paged = this.#scopes.get(scope) ?? { number: this.#numbers++, rows: new Map(), changed: undefined };
      const { number, rows } = paged;
      for (const id of paged.changed ?? [...rows.keys(), ...scope.rows.keys()]) {
        const [old, cells] = [rows.get(id), scope.rows.get(id)?.cells];
        if (old?.cells === cells) continue;
        if (old && rows.delete(id)) leave(old, number);
        if (!cells) continue;
        const row: PagedRow = this.#rows.get(cells) ?? place(cells, old?.page);
        row.holders = row.holders.concat(number);
        rows.set(id, row);
        touched.add(row.page);
      }
      this.#scopes.set(scope, Object.assign(paged, { changed: [] }));
      return { call: scope.call, layout: scope.layout, number };
    });
    const text = ({ rows }: Page) => JSON.stringify(Array.from(rows, ({ cells, holders }) => [cells, ...holders]));
    return [
      { ...replica, claims, scopes },
      Array.from(touched, (page) => [page.number, page.size ? text(page) : undefined]),
    ];
  }
}

/** The stored rows, unless they were read under other `claims`. In format 1, a page comes with the call of its scope. */
export function readPages(
  saved: SavedHead | undefined,
  pages: readonly (readonly [text: string, call?: string])[],
  claims: string,
): SavedReplica | undefined {
  if (!saved) return undefined;
  const { claims: readUnder = "", ...head } = saved;
  if (readUnder !== claims) return undefined;
  const holders = new Map<unknown, Map<RowId, { cells: Cells }>>();
  const scopes = head.scopes.map(({ call, layout, number }) => {
    const rows = new Map<RowId, { cells: Cells }>();
    holders.set(number ?? call.json, rows);
    return { call, layout, rows };
  });
  for (const [text, call] of pages) {
    for (const stored of JSON.parse(text)) {
      const list = call ? [stored, call] : stored;
      const row = { cells: list[0] };
      for (let at = 1; at < list.length; at++) {
        const rows = holders.get(list[at]);
        rows?.set(rows.size, row);
      }
    }
  }
  return { ...head, scopes };
}

function sizeOf(cells: Cells): number {
  return cells.reduce((sum: number, cell) => sum + String(cell).length, ROW_SIZE);
}
