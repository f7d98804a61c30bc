import { inspect } from "node:util";

const MOST_LISTED = 10;

/** What a run has counted, and the disagreements that it has found. */
export class Tally {
  findings = [];
  #counts = new Map();

  count(group, name, amount = 1) {
    if (!this.#counts.has(group)) this.#counts.set(group, new Map());
    const counts = this.#counts.get(group);
    counts.set(name, (counts.get(name) ?? 0) + amount);
  }

  /** The count of one name, or of the whole group. */
  of(group, name) {
    const counts = this.#counts.get(group) ?? new Map();
    return name === undefined ? [...counts.values()].reduce((sum, count) => sum + count, 0) : (counts.get(name) ?? 0);
  }

  /** `story` has the parts that explain the case, each under its heading. Only a subject's first is kept. */
  find(problem, seed, subject, story) {
    const where = `SEED=${seed}, ${subject}`;
    this.count("findings", problem);
    if (this.findings.some((found) => found.problem === problem && found.where === where)) return;
    const show = (part) => (typeof part === "string" ? part : inspect(part, { depth: 5, breakLength: 200 }));
    const parts = Object.entries(story()).map(([heading, part]) => `-- ${heading}\n${show(part)}`);
    this.findings.push({ problem, where, text: `${problem} (${where})\n${parts.join("\n")}` });
  }

  /** The shortest story of each problem, and where else it was found. */
  stories() {
    const problems = new Set(this.findings.map(({ problem }) => problem));
    const tell = (problem) => {
      const found = this.findings.filter((finding) => finding.problem === problem);
      const [shortest, ...others] = found.sort((a, b) => a.text.length - b.text.length);
      return [shortest.text, ...others.slice(0, MOST_LISTED).map(({ where }) => `Also at ${where}`)].join("\n");
    };
    return [...problems].map(tell).join("\n\n");
  }

  /** A line for each group. */
  lines(...groups) {
    return groups.map((group) => {
      const counts = [...(this.#counts.get(group) ?? [])].sort().map(([name, count]) => `${name} ${count}`);
      return `${group} ${this.of(group)}: ${counts.join(", ")}`;
    });
  }
}
