// Usage: node check.js LAYERS_JSON...
// Fails on an import that goes up a layer, on a cycle among the files and folders of any folder, and on a word that a
// layer must not use. A layers.json has the source's `root`, its `layers` from the lowest up, and what is `forbidden`.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { codeOf, importsOf } from "./imports.js";

const faults = process.argv.slice(2).flatMap(faultsOf);
for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;

function faultsOf(config) {
  const { root: source, layers, forbidden = {} } = JSON.parse(readFileSync(config, "utf8"));
  const root = join(dirname(config), source);
  const files = readdirSync(root, { recursive: true }).filter((name) => /\.(rs|ts)$/.test(name));
  const levelOf = (file) => layers.findIndex((layer) => layer.includes(file.split("/")[0]));
  const at = (file) => join(root, file);
  const faults = new Set();
  /** For each file or folder, its siblings that it imports, each with one import that shows it. */
  const edges = new Map();

  for (const file of files) {
    if (levelOf(file) < 0) faults.add(`${at(file.split("/")[0])} is in no layer of ${config}`);
    for (const [folder, words] of Object.entries(forbidden)) {
      const used = words.filter(
        (word) => file.startsWith(folder) && new RegExp(`\\b${word}\\b`).test(codeOf(at(file))),
      );
      for (const word of used) faults.add(`${at(file)} uses ${word}, which ${folder} must not`);
    }
    for (const imported of importsOf(at(file), root).map((path) => relative(root, path))) {
      if (imported === file) continue;
      if (levelOf(file) >= 0 && levelOf(imported) > levelOf(file))
        faults.add(`${at(file)} imports ${imported}, from a higher layer`);
      const [from, to] = siblings(file, imported);
      edges.set(from, (edges.get(from) ?? new Map()).set(to, `${file} → ${imported}`));
    }
  }
  return [...faults, ...cyclesIn(edges).map((cycle) => `${root} has a cycle:\n  ${cycle.join("\n  ")}`)];
}

/** The two entries of one folder that hold these files. */
function siblings(...files) {
  const [first, second] = files.map((file) => file.split("/"));
  const shared = first.findIndex((part, depth) => part !== second[depth]);
  return [first, second].map((parts) => parts.slice(0, shared + 1).join("/"));
}

function cyclesIn(edges) {
  const [cycles, path, finished] = [[], [], new Set()];
  function visit(node) {
    for (const [next, example] of finished.has(node) ? [] : (edges.get(node) ?? [])) {
      path.push({ node, example });
      const start = path.findIndex((step) => step.node === next);
      if (start < 0) visit(next);
      else cycles.push(path.slice(start).map((step) => step.example));
      path.pop();
    }
    finished.add(node);
  }
  for (const node of edges.keys()) visit(node);
  return cycles;
}
