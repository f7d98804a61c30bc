import type { Fetch, Mutation, Params } from "./schema.js";
import type { Type } from "./type.js";
/** A function's parameters and result. One that returns `void` has no columns. */
export interface Signature {
    readonly params: Params;
    readonly columns: readonly (readonly [name: string, type: Type])[];
    /** It returns any number of rows. */
    readonly many?: true;
    /** Each row is a bare value. */
    readonly scalar?: true;
}
export declare function server(signature: Signature, contract: string): Mutation;
export declare function fetched(signature: Signature): Fetch;
