import type { Host } from "./host.js";
/** The host that browsers and Node provide. */
export declare function platformHost(url: string, durable?: boolean): Host;
