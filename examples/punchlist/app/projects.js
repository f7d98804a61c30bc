// The crew's projects, and their addresses.

import { db } from "./db.js";
import { rowOf } from "./outline.js";
import { Live } from "./sync/index.js";

const codeOf = (entry) => rowOf(entry).code ?? "";

export const projects = Live.derive(db.query.my_projects(), (entries) =>
  entries.toSorted((a, b) => codeOf(a).localeCompare(codeOf(b))),
);

export const templates = db.query.my_templates();

export const projectWith = (id) => projects.get().data?.find(({ value }) => value.id === id);

/** A job code can change, and two devices can give one to different projects, so an address has the id. */
export const linkTo = (id) => `#${id}`;

export const openProjectId = () => location.hash.slice(1);

/** The job codes that are known to be taken, apart from that of one project. */
export function codesBesides(id) {
  const all = [projects, templates].flatMap((query) => query.get().data ?? []);
  return all.filter(({ value }) => value.id !== id).map(codeOf);
}
