import { type Type } from "./type.js";
export declare const text: Type<string>;
export declare function varchar(limit: number): Type<string>;
export declare function enumeration(labels: readonly string[]): Type<string>;
export declare const uuid: Type<string>;
export declare const bytea: Type<Uint8Array>;
export declare function hex(bytes: Uint8Array): string;
export declare function byteLength(value: string): number;
