import type { IncBy, SetTo } from "./api.js";
/** In a patch, gives a column this value. */
export declare function set<const T>(value: T): SetTo<T>;
/** In a patch, adds to whatever the column holds when the write applies. */
export declare function inc<T extends number | bigint | string>(amount: T): IncBy<T>;
