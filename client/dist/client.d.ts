import type { Client, Options, Readable } from "./api.js";
import type { Result } from "./holdings.js";
import type { Host } from "./host.js";
import type { Row, Schema } from "./schema.js";
type Functions<Result> = Readonly<Record<string, (args?: unknown) => Result>>;
type Untyped = Client<Functions<Readable<Result>>, Functions<unknown>, Functions<Promise<unknown>>, Row>;
/** The object that the app holds. It outlives sessions, which come and go with the token's user. */
export declare function createClient(schema: Schema, options: Options, host: Host): Untyped;
export {};
