import type { Entries, Results } from "../sync/index.js";

export type Status = Entries["issues"]["value"]["status"];
export type Listed = Results["recent_issues"][number];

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
