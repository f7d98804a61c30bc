// `db.fork`: a function for each template.
import { bind } from "./call.js";
import { expand } from "./expansion.js";
import { newUuid } from "./new-uuid.js";
import { InvalidArgument } from "./states.js";
export function template(core, db, { name, mutation, expansion }) {
    function expands({ source, id, ...given }) {
        if (!expansion)
            return false;
        const key = expansion.steps[0].table.key[0];
        const args = expand(core, expansion.steps, source, { ...given, [key]: id });
        try {
            if (args)
                db.mutate[expansion.name]?.(args);
            return args !== undefined;
        }
        catch (error) {
            // No request can carry these rows, but the server can copy them.
            if (error instanceof InvalidArgument && error.constraint === undefined)
                return false;
            throw error;
        }
    }
    return async (given) => {
        const { args } = bind(name, mutation.params, { ...given, id: given?.id ?? newUuid(core.host) });
        if (!expands(args))
            await db.mutate[name]?.(args);
        return args.id;
    };
}
