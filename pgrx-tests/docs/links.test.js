// The docs lead only to pages, headings and source files that exist.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { read } from "../fixtures/pages.js";
import { sourceFiles } from "../fixtures/sources.js";
import { ROOT } from "../harness/paths.js";

const PAGES = sourceFiles(".", /\.md$/);
const CODE_BLOCK = /^ *```.*?^ *```/gms;
const CODE_SPAN = /`([^`\n]+)`/g;

const prose = (page) => read(page).replace(CODE_BLOCK, "");
const exists = (path) => existsSync(join(ROOT, path));

/** The anchors that GitHub gives a page's headings. A heading that repeats gets a number. */
function anchors(page) {
  const found = new Set();
  for (const [, heading] of prose(page).matchAll(/^#+ (.*)$/gm)) {
    const text = heading.replace(/\]\(.*?\)/g, "").toLowerCase();
    const slug = text.replace(/[^\p{L}\p{N} _-]/gu, "").replaceAll(" ", "-");
    let anchor = slug;
    for (let n = 1; found.has(anchor); n++) anchor = `${slug}-${n}`;
    found.add(anchor);
  }
  return found;
}

function relativeLinks(page) {
  const text = prose(page).replace(CODE_SPAN, "code");
  const links = Array.from(text.matchAll(/\]\(([^)\s]+)|\b(?:src|href)="([^"]+)"/g), (match) => match[1] ?? match[2]);
  return links.filter((link) => !/^[a-z]+:/.test(link));
}

function isBroken(page, link) {
  const [path, anchor] = link.split("#");
  const target = path ? join(dirname(page), path) : page;
  return !exists(target) || (anchor !== undefined && !anchors(target).has(anchor));
}

/** The paths in a page's code spans and commands, less build products and those with a placeholder such as VERSION. */
function sourcePaths(page) {
  const spans = Array.from(prose(page).matchAll(CODE_SPAN), ([, span]) => span);
  const commands = read(page).match(/^```sh\n.*?^```/gms) ?? [];
  const words = [...spans, ...commands].flatMap((text) => text.split(/[\s=]/));
  return words.filter((word) => /^[\w.-]+\/[\w./-]*$/.test(word) && !/^target\/|VERSION|OLD|NEW/.test(word));
}

/** What `find` gives for each of `pages`, as `[page, item]`. */
function gather(pages, find) {
  const found = pages.flatMap((page) => find(page).map((item) => [page, item]));
  assert.ok(found.length > 0, "there is something to check");
  return found;
}

test("every relative link leads to a file, and to a heading in it", () => {
  const broken = gather(PAGES, relativeLinks).filter(([page, link]) => isBroken(page, link));
  assert.deepEqual(broken, []);
});

test("every source path in the contributors' pages exists", () => {
  const pages = PAGES.filter((page) => /^(ARCHITECTURE\.md|CONTRIBUTING\.md|docs\/internals\/)/.test(page));
  const missing = gather(pages, sourcePaths).filter(([, path]) => !exists(path));
  assert.deepEqual(missing, []);
});
