/** IndexedDB charges by the record far more than by the byte, but a change to one row writes its whole page. */
const PAGE_SIZE = 65_536;
/** What a row counts for, beside its text. */
const ROW_SIZE = 160;
/** Where one scope's rows are on disk. */
export class Paging {
    #rows;
    #pages = [];
    #pageOf = new Map();
    #changed = new Set();
    constructor({ rows }) {
        this.#rows = rows;
        this.outdate();
    }
    /** Notes that these rows have changed, or that any may have. */
    outdate(ids = [...this.#pageOf.keys(), ...this.#rows.keys()]) {
        for (const id of ids)
            this.#changed.add(id);
    }
    /** Gives each changed row a page or takes it off its own, and yields the number and the rows of those pages. */
    *takeChanged() {
        const touched = new Set();
        let free = 0;
        for (const id of this.#changed) {
            let page = this.#pageOf.get(id);
            if (page) {
                page.size -= page.rows.get(id);
                page.rows.delete(id);
                this.#pageOf.delete(id);
                touched.add(page);
            }
            const cells = this.#rows.get(id)?.cells;
            if (!cells)
                continue;
            const size = sizeOf(cells);
            while (!page || (page.size && page.size + size > PAGE_SIZE)) {
                if (page && page === this.#pages[free])
                    free++;
                page = this.#pages[free] ??= { number: free, rows: new Map(), size: 0 };
            }
            page.size += size;
            page.rows.set(id, size);
            this.#pageOf.set(id, page);
            touched.add(page);
        }
        this.#changed.clear();
        for (const { number, rows } of touched)
            yield [number, Array.from(rows.keys(), (id) => this.#rows.get(id)?.cells)];
    }
}
function sizeOf(cells) {
    return cells.reduce((sum, cell) => sum + String(cell).length, ROW_SIZE);
}
