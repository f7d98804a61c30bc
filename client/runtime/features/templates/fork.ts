// `db.fork`: a function for each template.

import { InvalidArgument } from "../../api/states.js";
import type { Core, Untyped } from "../../core/internals.js";
import { bind } from "../../schema/call.js";
import type { Mutation, Row } from "../../schema/schema.js";
import { newUuid } from "../shared/new-uuid.js";
import { expand, type Step } from "./expansion.js";

export interface Template {
  readonly name: string;
  /** The `server` mutation. Its parameters are `source`, `id`, and the columns that a call gives. */
  readonly mutation: Mutation;
  /** The mutation that inserts a client's copies, and how to make them. */
  readonly expansion?: { readonly name: string; readonly steps: readonly [Step, ...Step[]] };
}

export function template(core: Core, db: Untyped, { name, mutation, expansion }: Template) {
  function expands({ source, id, ...given }: Row): boolean {
    if (!expansion) return false;
    const key = expansion.steps[0].table.key[0] as string;
    const args = expand(core, expansion.steps, source, { ...given, [key]: id });
    try {
      if (args) db.mutate[expansion.name]?.(args);
      return args !== undefined;
    } catch (error) {
      // No request can carry these rows, but the server can copy them.
      if (error instanceof InvalidArgument && error.constraint === undefined) return false;
      throw error;
    }
  }

  return async (given?: Row): Promise<unknown> => {
    const { args } = bind(name, mutation.params, { ...given, id: given?.id ?? newUuid(core.host) });
    if (!expands(args)) await db.mutate[name]?.(args);
    return args.id;
  };
}
