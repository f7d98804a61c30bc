import type { Host } from "../../host/host.js";
import { hex, uuid } from "../../values/text.js";

/** A random uuid of version 4. `crypto.randomUUID` would need a secure context. */
export function newUuid(host: Host): string {
  const bytes = host.randomBytes(16);
  bytes[6] = 0x40 | ((bytes[6] as number) & 0x0f);
  bytes[8] = 0x80 | ((bytes[8] as number) & 0x3f);
  return uuid.parse(hex(bytes));
}
