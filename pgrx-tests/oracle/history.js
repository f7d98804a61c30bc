// What Postgres itself showed each user at each commit of one round.

import assert from "node:assert/strict";

/** A writer may meet another's lock, or take a key that another has just taken. */
const COLLISIONS = ["23505", "40P01", "55P03"];

export class History {
  /** By commit: its script, and the text that each probe gave. */
  commits = [];
  /** Each version of a row by its stamp, with every value as text or null. */
  versions = new Map();
  #probes = new Map();

  /**
   * Adds a query to those that run at each commit, as the user or else past row security.
   * Gives a function from a commit's number to the query's rows, each as an array of texts.
   */
  probe(user, select) {
    const name = `${user}\n${select}`;
    if (!this.#probes.has(name)) {
      const [at, parsed] = [this.#probes.size, new Map()];
      const read = (commit) => {
        const text = this.commits[commit].answers[at];
        if (!parsed.has(text)) parsed.set(text, JSON.parse(text).map(Object.values));
        return parsed.get(text);
      };
      this.#probes.set(name, { user, select, read });
    }
    return this.#probes.get(name).read;
  }

  /** Declares the function that `play` in schema.sql calls. */
  get script() {
    const statements = [...this.#probes.values()].map(
      ({ user, select }) => `
        ${user ? `SET LOCAL ROLE ship_user; SET LOCAL request.jwt.claims = '{"sub": "${user}"}';` : "RESET ROLE;"}
        answers := answers || (SELECT coalesce(json_agg(probe), '[]')::text FROM (${select}) probe);`,
    );
    return `CREATE OR REPLACE FUNCTION run_probes() RETURNS text[] LANGUAGE plpgsql AS $$
      DECLARE answers text[]; BEGIN ${statements.join("")} RESET ROLE; RETURN answers; END $$`;
  }

  get last() {
    return this.commits.length - 1;
  }

  /** Commits the script on the session, unless it collides with another transaction. */
  async play(session, script) {
    const found = await session.sql("SELECT * FROM play($1)", [script]).catch((error) => {
      assert.ok(COLLISIONS.includes(error.code), `${error.message}, in ${script}`);
      return [];
    });
    for (const { number, versions, answers } of found) {
      this.commits[number] = { script, answers };
      for (const version of versions ?? []) this.versions.set(version.stamp, version);
    }
  }
}
