// Finds the files that a Rust or TypeScript file imports from its own package.
import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";

export function importsOf(file, root) {
  return file.endsWith(".rs") ? rustImports(file, root) : typeScriptImports(file);
}

/** A file's text without its comments, and for Rust without its strings and its unit tests. */
export function codeOf(file) {
  const text = readFileSync(file, "utf8");
  if (!file.endsWith(".rs")) return text.replace(/^\s*(\/\/.*|\/\*[\s\S]*?\*\/)/gm, "");
  const skipped = /\/\/.*|\br(#*)"[\s\S]*?"\1|'(?:\\.|[^'\\])'|"(?:\\[\s\S]|[^"\\])*"/g;
  return text.replace(skipped, " ").replace(/^#\[cfg\((any\()?test\b.*\n(#.*\n)*(pub )?mod \w+ \{[\s\S]*?^\}/gm, "");
}

function typeScriptImports(file) {
  const found = codeOf(file).matchAll(/(?:\bfrom|\bimport)\s*\(?"(\.[^"]*)"/g);
  return Array.from(found, ([, path]) => join(dirname(file), path).replace(/\.js$/, ".ts"));
}

/** `pub use` only gives an item a second name, so it is followed and not counted. */
function rustImports(file, root) {
  const code = codeOf(file).replace(RE_EXPORT, "");
  const used = Array.from(code.matchAll(/\buse ([^;]+);/g), ([, tree]) => expand(tree)).flat();
  const inline = Array.from(code.replace(/\buse [^;]+;/g, "").matchAll(/\b\w+(?:::\w+)+/g), ([path]) => path);
  return [...used, ...inline].map((path) => resolve(path, file, root)).filter(Boolean);
}

const RE_EXPORT = /\bpub(?:\(\w+\))? use ([^;]+);/g;

/** `a::{b, c::{d as e}}` gives `a::b` and `a::c::d`. */
function expand(tree) {
  const [prefixes, paths] = [[""], []];
  for (const [, path, mark] of `${tree.replace(/\s+as\s+\w+|\s/g, "")},`.matchAll(/([^{},]*)([{},])/g)) {
    if (mark === "{") prefixes.push(prefixes.at(-1) + path);
    else if (path) paths.push(prefixes.at(-1) + path);
    if (mark === "}") prefixes.pop();
  }
  return paths;
}

/** The file that defines what a path names, or undefined for a path into another crate. */
function resolve(path, from, root) {
  const segments = path.split("::");
  if (!["crate", "self", "super"].includes(segments[0]) && !childOf(from, segments[0])) return undefined;
  let file = from;
  for (const segment of segments) {
    if (segment === "crate") file = moduleOf(root);
    else if (segment === "super") file = moduleOf(dirname(folderOf(file)));
    else if (segment === "self") continue;
    else if (childOf(file, segment)) file = childOf(file, segment);
    else return reExported(file, segment, root) ?? file;
  }
  return file;
}

function reExported(file, name, root) {
  const paths = Array.from(codeOf(file).matchAll(RE_EXPORT), ([, tree]) => expand(tree)).flat();
  const named = paths.find((path) => path.endsWith(`::${name}`));
  if (named) return resolve(named, file, root);
  const definition = new RegExp(`\\b(struct|enum|trait|type|fn|const|static) ${name}\\b`);
  const whole = paths.filter((path) => path.endsWith("::*")).map((path) => resolve(path.slice(0, -3), file, root));
  return whole.find((module) => module && definition.test(codeOf(module)));
}

const ROOT_FILES = ["mod.rs", "lib.rs", "main.rs"];
const folderOf = (file) => (ROOT_FILES.includes(basename(file)) ? dirname(file) : file.slice(0, -".rs".length));
const moduleOf = (folder) => [...ROOT_FILES.map((name) => join(folder, name)), `${folder}.rs`].find(existsSync);
const childOf = (file, name) =>
  [`${name}.rs`, `${name}/mod.rs`].map((end) => join(folderOf(file), end)).find(existsSync);
