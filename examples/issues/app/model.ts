import type { Entries, Live } from "../sync/index.js";
import type { db } from "./db.js";

type Data<Query> = Query extends (...args: never) => Live<infer T> ? T : never;

export type Status = Entries["issues"]["value"]["status"];
export type Listed = Data<typeof db.query.recent_issues>[number];

export interface Workspace {
  id: string;
  labels: Entries["labels"]["value"][];
  people: Entries["users"]["value"][];
}

export const STATUSES: Record<Status, string> = {
  backlog: "Backlog",
  todo: "To do",
  doing: "In progress",
  done: "Done",
  cancelled: "Cancelled",
};
export const PRIORITIES: Record<number, string> = { 1: "Urgent", 2: "High", 3: "Medium", 4: "Low" };
