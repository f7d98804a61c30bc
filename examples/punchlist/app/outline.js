/** The entries of a tree from top to bottom, each with its `node`, its `depth`, its `siblings` and its `parent`. */
export function flatten(roots) {
  const lines = [];
  function add(siblings, parent) {
    for (const node of siblings) {
      const line = { ...node.entry, node, siblings, parent, depth: parent ? parent.depth + 1 : 0 };
      lines.push(line);
      add(node.children, line);
    }
  }
  add(roots);
  return lines;
}

/** After a failed write, what is true. */
export const rowOf = ({ base, value }) => base ?? value;

/** The entry with no word of its writes, for a list that leaves those to another. */
export const plain = (entry) => ({ state: "confirmed", value: rowOf(entry) });

/** The entries that count: a row that is leaving its list stays on show until Postgres confirms that. */
export const staying = (entries) => entries.filter(({ filtered_out }) => !filtered_out);
