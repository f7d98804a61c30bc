import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { seeds } from "../../client/tests/support/host.js";
import { Random } from "../battery/random.js";
import { notes } from "../fixtures/notes.js";
import { poll } from "../harness/index.js";

const WORDS = ["a", "bc ", "😀", "👩‍👩‍👧", "é", "漢字", "\n", '"\\'];
const MARKS = [{ bold: true }, { bold: null }, { link: "a" }, { link: "b", italic: true }, { link: null }];

function edit(random, { db, text }) {
  const ends = [0];
  for (const character of text.text()) ends.push(ends.at(-1) + character.length);
  const at = random.between(0, ends.length - 1);
  const [from, to] = [ends[at], ends[Math.min(ends.length - 1, at + random.between(0, 4))]];
  random.pick([
    () => text.replace(from, from, random.pick(WORDS)),
    () => text.replace(from, from, random.pick(WORDS).repeat(random.chance(0.03) ? 300 : 3), { bold: true }),
    () => text.replace(from, to, random.pick(WORDS)),
    () => text.replace(from, to, ""),
    () => text.mark(from, to, random.pick(MARKS)),
    () => text.select(from, to),
    () => db.history[random.pick(["undo", "redo"])](),
  ])();
}

test("five people who type, mark and undo through cuts and crashes end with one document", async (t) => {
  const { sql, fanout, newPage, typist, agreed } = await notes(t);
  for (const seed of seeds(3)) {
    await t.test(`seed ${seed}`, async (t) => {
      const [random, id] = [new Random(seed), await newPage("Start 😀")];
      const people = await Promise.all(["ana", "ben", "cleo", "dara", "eli"].map((user) => typist(t, user, id)));
      // What an editor draws from the splices alone.
      const mirrors = people.map(({ text }) => {
        const mirror = { text: text.text() };
        text.watch(({ from, to, length }) => {
          mirror.text = mirror.text.slice(0, from) + text.text(from, from + length) + mirror.text.slice(to);
        });
        return mirror;
      });
      let restarted;
      for (let step = 1; step <= 1200; step++) {
        const person = random.pick(people);
        edit(random, person);
        assert.ok(person.text.text().isWellFormed());
        if (random.chance(0.01)) person.line.cut();
        if (random.chance(0.1)) person.line.mend();
        if (random.chance(0.01)) await sql("UPDATE pages SET body = 'sql ' || body WHERE id = $1", [id]);
        if (random.chance(0.01)) await sql("SELECT ship.settle_document('pages_body', $1, true, true)", [id]);
        if (step % 500 === 0) restarted = Promise.resolve(restarted).then(() => fanout.restart());
        if (random.chance(0.5)) await sleep(random.between(0, 6));
      }
      await restarted;
      for (const { line } of people) line.mend();
      const expected = await agreed(id, ...people);
      const fresh = (await typist(t, "ana", id)).text;
      const differs = ({ text }) => !isDeepStrictEqual(text.runs(), fresh.runs());
      await poll(() => !people.some(differs), "the same marks");
      assert.deepEqual(
        people.flatMap(({ db }) => db.writes.get().failed),
        [],
      );
      assert.deepEqual(mirrors, Array(5).fill({ text: expected }));
      await sql("CALL ship.settle_text()");
      assert.deepEqual(await sql("SELECT body FROM pages WHERE id = $1", [id]), [{ body: expected }]);
    });
  }
});
