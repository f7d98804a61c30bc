import type { Client, LiveQuery, Options } from "./api.js";
import type { Host } from "./host.js";
import type { Row, Schema } from "./schema.js";
type Functions<Result> = Readonly<Record<string, (args?: unknown) => Result>>;
/** The object that the app holds. It outlives sessions, which come and go with the token's user. */
export declare function createClient(schema: Schema, options: Options, host: Host): Client<Functions<LiveQuery<Row>>, Functions<void>>;
export {};
