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
