// The issue tracker's list, as Zero declares it. Zero's permissions are conditions of the query.
import { readFileSync } from "node:fs";
import * as zero from "@rocicorp/zero";

const declared = JSON.parse(readFileSync(new URL("issues.json", import.meta.url))).tables;
const TYPES = { string: zero.string, number: zero.number, boolean: zero.boolean };
const table = ([name, { columns, primaryKey }]) => {
  const types = Object.entries(columns).map(([column, { type }]) => [column, TYPES[type]()]);
  const builder = zero.table(name).columns(Object.fromEntries(types));
  return [name, builder.primaryKey(...primaryKey)];
};
const tables = Object.fromEntries(Object.entries(declared).map(table));
const link = (source, destSchema, dest) => ({ sourceField: [source], destSchema, destField: [dest] });

export const schema = zero.createSchema({
  tables: Object.values(tables),
  relationships: [
    zero.relationships(tables.issues, ({ one, many }) => ({
      members: many(link("workspace_id", tables.members, "workspace_id")),
      assignee: one(link("assignee_id", tables.users, "id")),
      links: many(link("id", tables.issue_labels, "issue_id")),
    })),
    zero.relationships(tables.issue_labels, ({ one }) => ({ label: one(link("label_id", tables.labels, "id")) })),
  ],
});

const { issues } = zero.createBuilder(schema);

// The related rows are not checked again, which favours Zero.
function recentIssues({ args: { workspace, label, assignee, n, after }, ctx: { user } }) {
  let list = issues
    .where("workspace_id", workspace)
    .whereExists("members", (member) => member.where("workspace_id", workspace).where("user_id", user), {
      scalar: true,
    })
    .where(({ or, cmp }) => or(cmp("confidential", false), cmp("creator_id", user), cmp("assignee_id", user)));
  if (assignee) list = list.where("assignee_id", assignee);
  if (label) list = list.whereExists("links", (link) => link.where("label_id", label));
  list = list.orderBy("modified_at", "desc").orderBy("id", "asc");
  if (after) list = list.start(after);
  return list
    .limit(n)
    .related("assignee")
    .related("links", (link) => link.related("label"));
}

export const queries = zero.defineQueries({
  recent_issues: zero.defineQuery(recentIssues),
  bare_issue: zero.defineQuery(({ args }) => issues.where("id", args)),
});
export const mutators = zero.defineMutators({});
