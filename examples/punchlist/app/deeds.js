// One change in an item's history, as a sentence.

import { fieldWith } from "./field-editor.js";
import { textOf } from "./fields.js";
import { nameOf } from "./wording.js";

const LONGEST_QUOTE = 80;

/** By column. A value that has been erased is undefined. */
const DEEDS = {
  title: (before, after) => `renamed it from ${quote(before)} to ${quote(after)}`,
  status: (_, after) => ({ open: "reopened it", blocked: "blocked it", done: "closed it" })[after],
  archived_at: (_, after) => (after ? "trashed it" : "restored it"),
  sort_key: () => "moved it",
  parent_id: () => "moved it",
  notes: noteDeed,
};

export function sentenceOf({ action, user, fields, properties }) {
  if (action === "expired") return "Nothing earlier is kept";
  if (action === "reset") return "The office changed all items at once";
  const who = user ? nameOf(user) : "The office";
  if (action !== "update") return `${who} ${action === "insert" ? "added" : "deleted"} it`;
  const deeds = [
    ...Object.entries(fields).map(([column, { before, after }]) => DEEDS[column]?.(before.value, after.value)),
    ...Object.entries(properties).map(([id, { before, after }]) => fieldDeed(fieldWith(id), before.value, after.value)),
  ];
  return `${who} ${[...new Set(deeds.filter(Boolean))].join(" and ") || "changed it"}`;
}

/** Quotes the words that lie between the parts that both texts share. */
function noteDeed(before = "", after = "") {
  const [was, is] = [before, after].map((text) => text.split(/\s+/).filter(Boolean));
  while (was.length && was[0] === is[0]) for (const words of [was, is]) words.shift();
  while (was.length && was.at(-1) === is.at(-1)) for (const words of [was, is]) words.pop();
  if (is.length) return `wrote ${quote(is.join(" "))} in the notes`;
  return was.length ? `deleted ${quote(was.join(" "))} from the notes` : "edited the notes";
}

function fieldDeed(field, before, after) {
  if (!field) return "changed a field";
  const text = (value) => quote(textOf(field, value) || "a removed choice");
  if (field.type !== "multi_select") return after ? `set ${field.name} to ${text(after)}` : `cleared ${field.name}`;
  const ticks = [after?.length && `ticked ${text(after)}`, before?.length && `unticked ${text(before)}`];
  return `${ticks.filter(Boolean).join(" and ")} in ${field.name}`;
}

function quote(text = "…") {
  const letters = [...text];
  return `“${letters.slice(0, LONGEST_QUOTE).join("")}${letters.length > LONGEST_QUOTE ? "…" : ""}”`;
}
