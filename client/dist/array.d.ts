import { type Type } from "./type.js";
type Items = readonly unknown[];
export declare function array(element: Type): Type<Items>;
export {};
