// Sorts by an enum in the server's order, which may have labels that are newer than this client.

import type { QueryEvent } from "../protocol/wire.js";
import { Scope } from "../replica/scope.js";
import { orderOf } from "../replica/sorted.js";
import type { IncludingQuery, ScopeClass } from "../replica/view.js";
import type { RowId } from "../schema/schema.js";
import { enumeration } from "../values/text.js";
import { identical } from "../values/type.js";

export function sortedByEnum(query: IncludingQuery): IncludingQuery {
  const { table, order } = query;

  class EnumScope extends (query.Scope ?? (Scope as ScopeClass)) {
    override fold(events: readonly QueryEvent[]): RowId[] | undefined {
      const labels = events.findLast((event) => "tag" in event)?.labels;
      if (!labels || identical(labels, this.layout?.labels)) return super.fold(events);
      const types = Object.fromEntries(labels.map(([column, all]) => [column, enumeration(all)]));
      this.reorder(orderOf({ table: { ...table, columns: { ...table.columns, ...types } }, order }));
      super.fold(events);
      return undefined;
    }
  }
  return { ...query, Scope: EnumScope };
}
