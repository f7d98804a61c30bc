import { type Storage } from "./storage.js";
/**
 * IndexedDB, with the users of `server` apart. What a guest reads stays in memory, since a guest never signs out.
 * Tabs work together only if their generated clients have the same `build`.
 */
export declare function diskStorage(server: string, report: (error: unknown) => void, build?: string): Storage;
