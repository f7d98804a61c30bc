import { hex, uuid } from "./text.js";
/** A random uuid of version 4. `crypto.randomUUID` would need a secure context. */
export function newUuid(host) {
    const bytes = host.randomBytes(16);
    bytes[6] = 0x40 | (bytes[6] & 0x0f);
    bytes[8] = 0x80 | (bytes[8] & 0x3f);
    return uuid.parse(hex(bytes));
}
