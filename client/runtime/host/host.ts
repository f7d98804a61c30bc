// Everything that the client does to the world goes through these, so a test can be the world.

import type { Storage } from "../storage/store.js";

export type Cancel = () => void;

export interface Host {
  readonly network: Network;
  readonly storage: Storage;
  /** Milliseconds since 1970. */
  now(): number;
  after(ms: number, run: () => void): Cancel;
  /** Calls `run` whenever the device regains its network. */
  onOnline(run: () => void): Cancel;
  /** Has the browser ask before it leaves the page. */
  guardPage?(): Cancel;
  /** Unpredictable, since clients are named by them. */
  randomBytes(count: number): Uint8Array;
  /** Tells the developer of an error that has no caller to be thrown to. */
  report(error: unknown): void;
}

export interface Network {
  /** Never calls `response` before it returns, nor after it is cancelled. */
  post(path: string, access: Access, body: string, response: ResponseListener): Cancel;
}

/** A JWT, the token of a share link, or both. */
export interface Access {
  readonly token: string | undefined;
  readonly share: string | undefined;
}

export interface ResponseListener {
  head(status: number): void;
  text(chunk: string): void;
  /** With the reason, if the response did not end in order. */
  end(problem?: string): void;
}
