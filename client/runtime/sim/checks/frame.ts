import type { Write, WriteList } from "../../api/client.js";
import type { Result } from "../../replica/query-cache.js";
import type { Call } from "../../schema/call.js";
import type { Made } from "./write-tracker.js";

type Data = Extract<Result, { readonly data: unknown }>["data"];

/** All that a tab shows at one moment. */
export interface Frame {
  readonly tab: { readonly name: string };
  readonly user: string;
  readonly commit: number;
  /** The JSON of each scope that has rows. */
  readonly held: readonly string[];
  readonly list: WriteList;
  /** The writes that must show on the rows: the queued ones that the rows do not hold yet, then those that failed. */
  readonly overlays: readonly { readonly made: Made; readonly kind: Write["kind"]; readonly hasFailed: boolean }[];
  readonly shown: readonly {
    readonly call: Call;
    readonly data: Data;
    readonly isCurrent: boolean;
    /** Its rows were asked for with a lower limit. */
    readonly isGrowing: boolean;
    /** Set if the server has not answered it, and it shows the rows of other queries. */
    readonly local: "whole" | "partial" | undefined;
  }[];
  readonly saves: number;
  readonly before: Frame | undefined;
  /** How long the trace was. */
  readonly place: number;
}
