import type { Call } from "./call.js";
import type { Replica } from "./replica.js";
import type { Query, Row } from "./schema.js";
import { Scope } from "./scope.js";
import type { Entry } from "./states.js";
/** One call of a live query: the scope of its own rows, then one for each step of its includes. */
export declare class View {
    #private;
    readonly call: Call;
    readonly query: Query;
    readonly scopes: readonly [Scope, ...Scope[]];
    constructor(call: Call, query: Query, user: string | null, replica: Replica);
    get isLoaded(): boolean;
    /** The same object until a row changes. */
    data(): readonly Entry<Row>[] | Entry<Row> | null;
}
