// Probes through SQL, by a role that row security binds.
import { constant, expect, filled, found, linear, timed, tree, typical } from "./probe.mjs";

const mutate = ({ asUser }, name, args, key) => asUser("SELECT ship.mutate($1, $2, $3)", name, args, key);
const changed = async (rows, count) => expect((await rows).length, count);

async function votedOn(tools, count) {
  const [card] = (await found(tools)).cards;
  const [{ now }] = await tools.sql("SELECT clock_timestamp()::text AS now");
  for (let n = 0; n < count; n++) await mutate(tools, "vote", { card, amount: 1 }, `vote ${n}`);
  return { card, before: now };
}

export const PROBES = {
  // First, since a pass also looks at every subject's key.
  prune: linear(500, async (commits, tools) => {
    const prune = () => tools.sql("CALL ship.prune()");
    await tools.sql("SELECT ship.retention(hot => '0')");
    await prune();
    await votedOn(tools, commits);
    const time = await timed(prune);
    await tools.sql("SELECT ship.drop_retention()");
    expect((await tools.sql("SELECT count(*) < 100 AS is_pruned FROM ship.log"))[0].is_pruned, true);
    return time;
  }),

  wide_update: linear(30, async (columns, tools) => {
    const { org } = await filled(tools, `wide_${columns}`, 1000);
    return timed(() =>
      changed(tools.asUser(`UPDATE wide_${columns} SET c0 = 8 WHERE org_id = $1 RETURNING 1`, org), 1000),
    );
  }),

  large_values: linear(100_000, async (bytes, tools) => {
    const { org } = await filled(tools, "files", 10, { body: `(SELECT prose(${bytes}))` });
    return timed(() =>
      changed(tools.asUser("UPDATE files SET body = body || '.' WHERE org_id = $1 RETURNING 1", org), 10),
    );
  }),

  mutate_in_large_org: constant(1000, async (cards, tools) => {
    const [card] = (await found(tools, cards / 10, 10)).cards;
    return typical(() => mutate(tools, "vote", { card, amount: 1 }));
  }),

  mutations_in_one_transaction: linear(1000, async (count, tools) => {
    const { cards } = await found(tools, 1, count);
    const all =
      "SELECT ship.mutate('vote', jsonb_build_object('card', card, 'amount', 1)) FROM unnest($1::uuid[]) card";
    return timed(() => changed(tools.asUser(all, cards), count));
  }),

  undo_rows: linear(1000, async (count, tools) => {
    const { cards, lists } = await found(tools, 1, count);
    await mutate(tools, "retitle", { ids: cards, words: "Same" }, "all");
    const time = await timed(() => tools.asUser("SELECT ship.undo('all')"));
    await changed(tools.sql("SELECT FROM cards WHERE list_id = $1 AND title = 'Same'", lists[0]), 0);
    return time;
  }),

  undo_behind_later_writes: linear(200, async (count, tools) => {
    const { card } = await votedOn(tools, count);
    const time = await timed(() => tools.asUser("SELECT ship.undo('vote 0')"));
    expect((await tools.sql("SELECT votes FROM cards WHERE id = $1", card))[0].votes, count - 1);
    return time;
  }),

  history_page: constant(200, async (count, tools) => {
    const { card } = await votedOn(tools, count);
    return typical(() =>
      changed(tools.asUser(`SELECT FROM ship.changes('cards', $1::uuid, "limit" => 100)`, card), 100),
    );
  }),

  row_as_it_was: linear(200, async (count, tools) => {
    const { card, before } = await votedOn(tools, count);
    const votes = "SELECT value::text FROM ship.as_of('cards', $1::uuid, $2) WHERE field = 'votes'";
    return typical(async () => expect((await tools.asUser(votes, card, before))[0].value, "0"));
  }),

  update_of_a_document: linear(100_000, async (bytes, tools) => {
    const { ids } = await filled(tools, "pages", 1, { body: `prose(${bytes})` });
    return timed(() =>
      changed(tools.asUser("UPDATE pages SET body = replace(body, 'ab', 'AB') WHERE id = $1 RETURNING 1", ids[0]), 1),
    );
  }),

  move_a_subtree: linear(1000, async (count, tools) => {
    const { ids } = await tree(tools, count, 4);
    return typical((round) =>
      changed(
        tools.asUser("UPDATE nodes SET parent_id = $2 WHERE id = $1 RETURNING 1", ids[1], ids[2 + (round % 2)]),
        1,
      ),
    );
  }),

  deep_tree: linear(100, (depth, tools) => timed(() => tree(tools, depth, 1))),

  trash_and_restore: linear(1000, async (count, tools) => {
    const { org, ids } = await tree(tools, count, 4);
    return timed(async () => {
      for (const at of [new Date(), null]) {
        await tools.asUser("UPDATE nodes SET trashed_at = $2 WHERE id = $1", ids[0], at);
        expect(
          (await tools.sql("SELECT count(trashed_at)::int FROM nodes WHERE org_id = $1", org))[0].count,
          at ? count : 0,
        );
      }
    });
  }),

  write_personal_data: linear(1000, (count, tools) => timed(() => filled(tools, "contacts", count, { phone: "n" }))),

  erase_subjects: linear(1000, async (count, tools) => {
    const { org } = await filled(tools, "contacts", count, { phone: "n" });
    return timed(() => changed(tools.asUser("DELETE FROM contacts WHERE org_id = $1 RETURNING 1", org), count));
  }),
};
