import type { Cells } from "./protocol.js";
export declare function bucketOf(cells: Cells, key: readonly number[], buckets: number): number;
export declare function digest(rows: readonly Cells[], key: readonly number[]): string;
