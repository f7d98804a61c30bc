// The state of the stream, as the rest of the client knows it.

import type { Failure } from "../api/states.js";

export type Connection =
  | { readonly state: "live" }
  | { readonly state: "catching_up" }
  | { readonly state: "lost"; readonly failure: Failure };

export const CATCHING_UP: Connection = { state: "catching_up" };
