import type { Host } from "./host.js";
/** The host that browsers and Node provide. `build` names the generated client. */
export declare function platformHost(url: string, durable?: boolean, build?: string): Host;
