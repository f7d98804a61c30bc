import { read } from "../fixtures/pages.js";

/**
 * A released install script, for today's library. Postgres looks up each C function as it is created, so one that has
 * been renamed since gets its new symbol. The update drops that function, and nothing calls it before then.
 */
export const releasedScript = (name) => read(`sql/released/${name}`).replace("'join_wrapper'", "'resync_wrapper'");
