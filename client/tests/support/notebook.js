// Runs in a browser: an editor for the body of a page, and a field with a draft of its title.

import "/sync/editor.js";
import { draft } from "/sync/elements.js";
import { connect } from "/sync/index.js";
import { disk } from "./tab.js";

/** Resolves once the page is shown. It leaves its parts in globals. */
export async function open(token, id) {
  const db = connect({ url: "/", token: () => token, onDeadLetter: reportError });
  document.body.innerHTML = '<link rel="stylesheet" href="/sync/elements.css"><input><ship-text></ship-text>';
  const [styles, title, editor] = document.body.children;
  draft(title, (to_title) => db.mutate.retitle({ page: id, to_title }));

  /** Unlike a subscriber that stays, it does not keep the document open. */
  async function until(readable, check) {
    let leave;
    await new Promise((resolve) => {
      leave = readable.subscribe((value) => check(value) && resolve());
    });
    leave();
  }

  async function show(id) {
    globalThis.note = db.text.pages.body(id);
    editor.show(db, note, { label: "Body" });
    await until(note, ({ data }) => data);
  }

  /** One key for each task, at a caret that follows the text. */
  async function typeSlowly(at, keys) {
    let caret = at;
    note.watch(({ from, to, length }) => {
      if (from < caret) caret += length - (to - from);
    });
    for (const key of keys) {
      note.replace(caret, caret, key);
      caret++;
      await new Promise((resolve) => setTimeout(resolve));
    }
  }

  await Promise.all([new Promise((resolve) => styles.addEventListener("load", resolve)), show(id)]);
  Object.assign(globalThis, { db, disk, editor, sheet: editor.firstChild, title, show, typeSlowly, until });
}
