// What `ship test` runs.

import type { ClientSchema } from "../core/internals.js";
import { Counters } from "./context/counters.js";
import { ModelServer } from "./context/model-server.js";
import { LawViolation, shorten } from "./context/violation.js";
import { airplane, SCHEDULE_NAMES } from "./scenarios/airplane.js";
import { chaos } from "./scenarios/chaos.js";
import { typing } from "./scenarios/typing.js";
import { World } from "./world.js";

/** Worlds that run side by side share the round trips to the server. */
const WORLDS = 32;
/** Of this many seeds, one flies each schedule. It is prime, so that every function gets its turn in each. */
const CYCLE = 29;
/** The seeds of each cycle in which users type, if the schema has a collaborative column. */
const TYPING = [7, 8, 9, 10];

export interface Plan {
  readonly first: number;
  readonly count: number;
  /** Prints all that happens. */
  readonly trace?: boolean;
}

export interface Verdict {
  readonly text: string;
  /** That of the first seed which fails. */
  readonly violation?: LawViolation;
}

export async function suite(
  schema: ClientSchema,
  model: string,
  { first, count, trace = false }: Plan,
): Promise<Verdict> {
  const server = new ModelServer(model);
  const counters = new Counters();
  const traces: string[] = [];
  let [next, end] = [first, first + count];

  async function play(seed: number, isTraced: boolean): Promise<LawViolation | undefined> {
    const schedule = SCHEDULE_NAMES[seed % CYCLE];
    const world = new World({ schema, server, seed, counters, isTraced });
    const types = schema.parts?.text && TYPING.includes(seed % CYCLE);
    counters.add(schedule ? `flight ${schedule}` : "storms");
    const violation = await world
      .tell(() => (schedule ? airplane(world, schedule) : types ? typing(world) : chaos(world)))
      .catch((error) => {
        if (error instanceof LawViolation) return error;
        throw new Error(`seed ${seed} could not be simulated`, { cause: error });
      });
    if (trace) traces.push(`seed ${seed}: ${schedule ?? "storm"}`, ...(violation ?? world).trace, "");
    return violation ?? undefined;
  }

  async function work(): Promise<void> {
    while (next < end) {
      const seed = next++;
      if (await play(seed, trace)) end = Math.min(end, seed);
    }
  }

  try {
    await Promise.all(Array.from({ length: trace ? 1 : WORLDS }, work));
    const story = traces.map((line) => `${shorten(line)}\n`).join("");
    if (end === first + count) return { text: story + summary(schema, counters, first, count) };
    const violation = await play(end, true);
    if (!violation) throw new Error(`seed ${end} failed, and then passed: something in the client is not simulated`);
    return {
      text: `${story}${violation.message}\n\nReplay it with --seed ${end}, and see all of it with --trace.`,
      violation,
    };
  } finally {
    await server.close();
  }
}

function summary(schema: ClientSchema, counters: Counters, first: number, count: number): string {
  const figure = (number: number) => number.toLocaleString("en-US");
  const counted = (name: string) => figure(counters.get(name));
  const sum = (group: string) => figure(counters.within(group).reduce((total, [, number]) => total + number, 0));
  const listed = (group: string) =>
    counters
      .within(group)
      .map(([name, number]) => `${name} ${figure(number)}`)
      .join(", ") || "none";
  const writes = [...Object.keys(schema.mutations), ...Object.values(schema.patches).map(({ name }) => name)];
  const queries = Object.keys(schema.queries);
  const width = Math.max(0, ...[...writes, ...queries].map(({ length }) => length));
  const row = (name: string, ...cells: string[]) =>
    `  ${name.padEnd(width)}${cells.map((cell) => cell.padStart(11)).join("")}`;
  const table = (title: string, names: string[], headings: string[], groups: string[]) =>
    names.length
      ? [
          "",
          row(title, ...headings),
          ...names.map((name) => row(name, ...groups.map((group) => counted(`${group} ${name}`)))),
        ]
      : [];
  const idle = [
    ...writes.filter((name) => !counters.get(`applied ${name}`)).map((name) => `  ${name}: no call applied`),
    ...queries.filter((name) => !counters.get(`shown ${name}`)).map((name) => `  ${name}: it never had a row`),
  ];
  return [
    `The laws hold in ${count === 1 ? `seed ${first}` : `seeds ${first} to ${first + count - 1}`}.`,
    "",
    `${counted("storms")} storms and ${sum("flight")} flights (${listed("flight")})`,
    `${counted("steps")} steps, in which ${counted("frames")} frames were judged`,
    `${counted("whole local answers")} whole and ${counted("partial local answers")} partial local answers in those`,
    `${counted("writes")} writes by clients, ${counted("SQL writes")} by SQL, and ${counted("changes of access")} changes of access`,
    ...(schema.parts?.text ? [`${counted("keystrokes")} keystrokes, in ${counted("applied ship:text")} edits`] : []),
    `${sum("fault")} faults (${listed("fault")})`,
    ...table("Write", writes, ["Applied", "Refused", "Rejected"], ["applied", "refused", "rejected"]),
    ...table("Query", queries, ["Frames"], ["shown"]),
    ...(idle.length ? ["", "Not reached by these seeds:", ...idle] : []),
  ].join("\n");
}
