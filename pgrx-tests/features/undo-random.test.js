import assert from "node:assert/strict";
import { test } from "node:test";
import { seeds } from "../../client/tests/support/host.js";
import { Random } from "../battery/random.js";
import { boards } from "../fixtures/boards.js";

/** A write on rows that exist in `state`. It may still be refused. */
function anyWrite(random, state) {
  const any = (table) => random.pick(Object.keys(state[table]).filter((id) => id !== "far")) ?? "none";
  const [id, title] = [random.uuid(), random.uuid()];
  const patch = (change) => ["patch:public.cards", { key: { id: any("cards") }, ...change }];
  const [name, args] = random.pick([
    ["add_board", { id }],
    ["add_label", { id, board: any("boards") }],
    ["add_card", { id, board: any("boards") }],
    ["add_remark", { id, card: any("cards"), parent: state.remarks[any("remarks")]?.id }],
    ["drop_label", { id: any("labels") }],
    ["drop_remark", { id: any("remarks") }],
    ["drop_board", { id: random.chance(0.4) ? any("boards") : "none" }],
    ["retitle", { ids: [any("cards"), any("cards")], title }],
    ["pass_vote", { giver: any("cards"), taker: any("cards") }],
    ["close_card", { card: any("cards") }],
    patch({ set: { label: any("labels"), title } }),
    patch({ set: { board: any("boards") }, inc: { votes: random.between(-2, 2) } }),
  ]);
  return { name, args, id };
}

/** The undo of an insert leaves its row in the trash. */
const live = ({ cards, ...rest }) => ({
  ...rest,
  cards: Object.fromEntries(Object.entries(cards).filter(([, card]) => !card.trashed_at)),
});

test("undo, on random writes", async (t) => {
  const { ana, ben, story, state, sql } = await boards(t);

  for (const seed of seeds(6)) {
    await story(
      `each undo restores the state before its write, and each redo the one after (SEED=${seed})`,
      async () => {
        const random = new Random(seed);
        const [states, writes] = [[await state()], []];
        while (writes.length < 20) {
          const write = anyWrite(random, states.at(-1));
          if ((await ana.write([write]))[0]) continue;
          writes.push(write);
          states.push(await state());
        }
        const isAt = async (at) =>
          assert.deepEqual(live(await state()), states[at], JSON.stringify(writes.slice(0, at + 1)));
        for (let at = writes.length; at--; ) await ana.undoes(writes[at].id).then(() => isAt(at));
        for (let at = 0; at < writes.length; at++) await ana.redoes(writes[at].id).then(() => isAt(at + 1));
        await ana.undoes(...writes.map(({ id }) => id));
        await isAt(0);
      },
    );

    await story(`whatever others wrote meanwhile survives my undos (SEED=${seed})`, async () => {
      const random = new Random(seed, "others");
      await sql("UPDATE cards SET votes = 1000");
      const start = (await state()).cards;
      const [mine, theirs, cards] = [[], structuredClone(start), ["c", "d"]];
      for (let step = 0; step < 40; step++) {
        const [id, field, text] = [random.pick(cards), random.pick(["title", "status"]), random.pick(["x", "y", "z"])];
        const votes = random.between(1, 9);
        const act = random.pick([
          async () => mine.push([await ana.sets(id, { [field]: text })]),
          async () => mine.push([await ana.adds(id, { votes }), await ana.sets(id, { title: text, status: text })]),
          async () => mine.length && ana.undoes(...mine.pop()),
          () => ben.sets(id, { [field]: text }).then(() => (theirs[id][field] = text)),
          () => ben.adds(id, { votes }).then(() => (theirs[id].votes += votes)),
          () =>
            sql(`UPDATE cards SET ${field} = 'sql ${step}' WHERE id = '${id}'`).then(
              () => (theirs[id][field] = `sql ${step}`),
            ),
          () =>
            Promise.all([ben.adds(id, { votes }), mine.length && ana.undoes(...mine.pop())]).then(
              () => (theirs[id].votes += votes),
            ),
        ]);
        await act();
      }
      for (const writes of mine.reverse()) await ana.undoes(...writes);
      assert.deepEqual((await state()).cards, theirs);
    });
  }
});
