// One round of the oracle: new rows, policies, queries and streams, then commits, then the verdict.
// It depends on nothing but its seed, and on how the processes happen to take turns.

import assert from "node:assert/strict";
import { Random } from "../battery/random.js";
import { expectationOf } from "./expectations.js";
import { History } from "./history.js";
import { checkBytes, checkFrames } from "./judge.js";
import { Observer } from "./observer.js";
import { drawPolicies } from "./policies.js";
import { drawArguments, drawQuery } from "./queries.js";
import { drawRows, drawTransaction, USERS } from "./writes.js";

export const STRATEGIES = ["rows", "window", "aggregate", "refresh"];

export class Round {
  history = new History();
  #world;
  #sessions;
  #seed;
  #random;
  #count;
  #rewrite;
  #policies;
  #padded;
  #queries;
  #observers;
  /** The observers whose streams are open. */
  #present = new Set();

  /** Each of `sessions` is a writer. `count` is told what happens, and `rewrite` may change each policy's statement. */
  constructor(world, sessions, seed, { count, rewrite = (policy) => policy }) {
    this.#world = world;
    this.#sessions = sessions;
    this.#seed = seed;
    this.#random = new Random("oracle", seed);
    this.#count = count;
    this.#rewrite = rewrite;
  }

  async run(commits) {
    this.#draw();
    try {
      await this.#declare();
      for (const observer of this.#observers) if (this.#random.chance(0.75)) this.#open(observer);
      await this.#caughtUp();
      for (let left = commits; left > 0; ) {
        const length = Math.min(left, this.#random.between(3, 12));
        await this.#disturb();
        await this.#commit(this.#random.list(length, length, () => drawTransaction(this.#random)));
        left -= length;
      }
      await this.#judge();
    } catch (error) {
      error.message = `${error.message}\n\n${this.#story(error)}`;
      throw error;
    } finally {
      this.#world.fanout.thaw();
      for (const { subscriber } of this.#observers) subscriber.leave();
    }
    await this.#drop();
  }

  #draw() {
    const random = this.#random;
    this.#policies = drawPolicies(random).map(this.#rewrite);
    this.#padded = random.pick([[], [], [], ["lists"], ["lists"], ["boards"]]);
    const strategies = [...STRATEGIES, "window", random.pick(STRATEGIES)];
    this.#queries = strategies.map((strategy, at) => {
      const query = drawQuery(random, `query${at}`, strategy);
      return { ...query, args: drawArguments(random, query) };
    });
    // Each query has a stream to itself, where another's dependencies cannot hide what its own missed.
    // Others ask for it too, mostly with the same arguments, so there is work to share rightly or wrongly.
    const mixed = random.some(strategies.length, strategies.length, this.#queries);
    this.#observers = [
      ...this.#queries.map((query) => this.#observer("ana", [query])),
      this.#observer("ben", mixed.slice(0, 3)),
      this.#observer(random.pick(USERS), mixed.slice(3)),
    ];
  }

  #observer(user, queries) {
    const [random, { history }] = [this.#random, this];
    const subscriptions = queries.flatMap((query) => {
      const args = random.chance(0.85) ? query.args : drawArguments(random, query);
      const hiddenCards = query.strategy === "refresh" ? this.#hiddenCards(user) : undefined;
      return query.parts.map((part) => {
        return { query, part, args, hiddenCards, expectation: expectationOf(history, user, query, part, args) };
      });
    });
    return new Observer(this.#world, user, subscriptions, random.chance(0.7));
  }

  #hiddenCards(user) {
    const [all, readable] = [undefined, user].map((who) => this.history.probe(who, "SELECT birth::text FROM cards"));
    return (commit) => {
      const shown = new Set(readable(commit).flat());
      return all(commit).flatMap(([birth]) => (shown.has(birth) ? [] : birth));
    };
  }

  async #declare() {
    const [session] = this.#sessions;
    await session.sql([...this.#policies, this.history.script].join(";\n"));
    for (const query of this.#queries) {
      await session.sql(query.script).catch((error) => Promise.reject(Object.assign(error, { query })));
      const [{ strategy, reasons }] = await session.sql("SELECT * FROM ship.queries WHERE name = $1", [query.name]);
      assert.equal(strategy, query.strategy, `${query.script}\nhas the strategy ${strategy}: ${reasons}`);
    }
    await this.history.play(session, drawRows(this.#random, this.#padded));
    this.#count(this.#padded.length ? "rounds with large sets" : "rounds with small sets");
  }

  #drop() {
    const scripts = this.#queries.map(({ name }) => `SELECT ship.drop_live('${name}')`);
    const functions = this.#queries.flatMap(({ script }) => script.match(/(?<=CREATE FUNCTION )\w+/g));
    return this.#sessions[0].sql([...scripts, `DROP FUNCTION ${functions}`].join(";"));
  }

  #open(observer) {
    this.#count(observer.frames.length ? "returns" : this.history.last ? "late streams" : "early streams");
    observer.open(this.history.last);
    this.#present.add(observer);
  }

  /** Between commits, streams come and go, limits grow, and now and then a policy changes. */
  async #disturb() {
    const random = this.#random;
    for (const observer of this.#observers) {
      const [dice, { query }, by] = [random.below(20), random.pick(observer.subscriptions), random.pick([1, 2, 10])];
      if (!this.#present.has(observer)) {
        if (dice < 10) this.#open(observer);
      } else if (dice === 0) {
        observer.subscriber.leave();
        this.#present.delete(observer);
      } else if (dice < 4 && query.parameters.includes("n") && (await observer.grow(query, by))) {
        this.#count("raised limits");
      }
    }
    if (!random.chance(0.06)) return;
    const policy = this.#rewrite(random.pick(drawPolicies(random)));
    await this.history.play(this.#sessions[0], policy);
    this.#policies.push(`${policy} -- commit ${this.history.last}`);
  }

  async #commit(scripts) {
    const [{ history }, [session], { fanout }] = [this, this.#sessions, this.#world];
    const pace = this.#random.pick(["one by one", "one by one", "in a row", "side by side", "unheard"]);
    if (pace === "side by side") {
      const left = [...scripts];
      const write = async (writer) => {
        while (left.length) await history.play(writer, `SET LOCAL deadlock_timeout = '20ms'; ${left.shift()}`);
      };
      await Promise.all(this.#sessions.map(write));
    } else {
      if (pace === "unheard") fanout.freeze();
      for (const script of scripts) {
        await history.play(session, script);
        if (pace === "one by one") await this.#caughtUp();
      }
      fanout.thaw();
    }
    this.#count(`commits ${pace}`, scripts.length);
  }

  #caughtUp() {
    const counting = [...this.#present].filter((observer) => observer.hasCounter);
    return Promise.all(counting.map((observer) => observer.reaches(this.history.last)));
  }

  async #judge() {
    for (const observer of this.#observers) if (!this.#present.has(observer)) this.#open(observer);
    await Promise.all(this.#observers.map((observer) => observer.settle()));
    for (const observer of this.#observers) {
      observer.subscriber.leave();
      checkBytes(this.history, observer);
      checkFrames(this.history, observer);
      this.#count("frames", observer.frames.length);
      for (const { query, sent } of observer.subscriptions) this.#count(`changes by ${query.strategy}`, sent.length);
    }
  }

  #story({ query, commit = this.history.last }) {
    const commits = [...this.history.commits.entries()].slice(Math.max(1, commit - 2), commit + 1);
    return [
      `in the round of SHIP_SEED=${this.#seed}, with many rows in {${this.#padded}}, under`,
      ...this.#policies,
      ...(query ? [query] : this.#queries).map(({ script }) => script),
      ...commits.map(([number, played]) => `commit ${number}: ${played?.script.slice(0, 600)}`),
      `the fanout's log ends with ${this.#world.fanout.process.stderr.slice(-600)}`,
    ].join("\n");
  }
}
