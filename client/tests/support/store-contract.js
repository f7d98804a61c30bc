// What every `Storage` must do, and with `isForDisks` every durable one. It imports nothing, so that a browser can run it too.

const LAYOUT = { tag: "t", columns: ["id", "title"], key: [0] };
const VALUES = { bytes: Uint8Array.of(0, 255), floats: [Number.NaN, -0, -Infinity, 1.5], text: "\0i1 é😀", none: null };
const write = (id, more) => ({
  id,
  name: "note",
  kind: "accepted",
  args: { n: BigInt(id), ...VALUES },
  json: "{}",
  ...more,
});

function scope(name, count) {
  const rows = new Map(Array.from({ length: count }, (_, id) => [id, { cells: [id, name] }]));
  return { call: { name, args: {}, json: name }, layout: LAYOUT, rows };
}

const at = (cursor, ...scopes) => ({ cursor, asOf: 1, client: "c", settled: 0, scopes });

/** Opens a store, lets `use` have it, and closes it. */
async function using(storage, use, user = "ana", ...others) {
  const store = await storage.open(user, ...others);
  const result = await use(store);
  await store.close();
  return result;
}

function contents(store) {
  const replica = store.takeReplica();
  const cellsOf = ({ rows }) => [...rows.values()].flatMap(({ cells }) => (cells ? [cells] : []));
  return {
    cursor: replica?.cursor,
    rows: replica?.scopes.flatMap((it) => cellsOf(it).sort(([a], [b]) => a - b)),
    queue: store.queue,
  };
}

async function fill(store) {
  await store.saveQueue({ client: "c", settled: 0, records: [write(1)] }, []);
  await store.saveReplica(at("1", scope("a", 1)), new Map());
}

const NOTHING = { cursor: undefined, rows: undefined, queue: undefined };
const FILLED = { cursor: "1", rows: [[0, "a"]], queue: { client: "c", settled: 0, records: [write(1)] } };

export const STORE_CONTRACT = [
  {
    name: "a queue comes back with its records put, replaced and removed, and their values exact",
    async run(storage) {
      await using(storage, (store) => {
        store.saveQueue({ client: "c", settled: 0, records: [write(1), write(2), write(3)] }, []);
        store.saveQueue({ client: "d", settled: 2, records: [write(2, { failure: { code: "refused" } })] }, [1]);
      });
      return (await using(storage, contents)).queue;
    },
    expected: { client: "d", settled: 2, records: [write(2, { failure: { code: "refused" } }), write(3)] },
  },
  {
    name: "rows come back as they were at the last cursor, without predictions or dropped scopes",
    async run(storage) {
      const [kept, dropped, replaced] = [scope("a", 600), scope("b", 2), scope("c", 300)];
      await using(storage, async (store) => {
        await store.saveReplica(at("1", kept, dropped, replaced), new Map());
        const gone = Array.from({ length: 598 }, (_, id) => id + 1);
        for (const id of gone) kept.rows.delete(id);
        kept.rows.set(599, { cells: [599, "changed"] }).set(600, { cells: [600, "new"] });
        kept.rows.set(601, { cells: undefined });
        await store.saveReplica(at("2", kept, replaced), new Map([[kept, [...gone, 599, 600, 601]]]));
        replaced.rows.clear();
        replaced.rows.set(900, { cells: [900, "c"] });
        store.saveReplica(at("3", kept, replaced), new Map([[replaced, undefined]]));
      });
      const { cursor, rows } = await using(storage, contents);
      return [cursor, rows.join(" ")];
    },
    expected: ["3", "0,a 599,changed 600,new 900,c"],
  },
  {
    name: "a row that two scopes share comes back in both, and stays when one of them lets go",
    async run(storage) {
      const [first, second] = [scope("a", 3), scope("b", 0)];
      for (const [id, row] of first.rows) second.rows.set(id, row);
      const both = await using(storage, (store) => store.saveReplica(at("1", first, second), new Map())).then(() =>
        using(storage, contents),
      );
      await using(storage, async (store) => {
        await store.saveReplica(at("2", first, second), new Map());
        await store.saveReplica(at("3", second), new Map());
      });
      return [both.rows.join(" "), (await using(storage, contents)).rows.join(" ")];
    },
    expected: ["0,a 1,a 2,a 0,a 1,a 2,a", "0,a 1,a 2,a"],
  },
  {
    name: "rows and writes are given only for the claims that they came with",
    async run(storage) {
      await using(storage, fill, "ana", undefined, "a");
      return [
        await using(storage, contents, "ana", undefined, "b"),
        await using(storage, contents, "ana", undefined, "a"),
      ];
    },
    expected: [NOTHING, FILLED],
  },
  {
    name: "a queue of other claims is handed over only if they are accepted, and then once",
    isForDisks: true,
    async run(storage) {
      await using(storage, fill, "ana", undefined, "a");
      async function adopt(store) {
        const [orphans, waiting] = [[], await store.waiting()];
        store.onOrphan((queue) => orphans.push(queue));
        await store.saveQueue({ client: "d", settled: 0, records: [] }, []);
        return { orphans, waiting };
      }
      const found = [];
      for (const isAccepted of [false, true, true]) {
        found.push(await using(storage, adopt, "ana", undefined, "b", () => isAccepted));
      }
      return found;
    },
    expected: [
      { orphans: [], waiting: 1 },
      { orphans: [FILLED.queue], waiting: 0 },
      { orphans: [], waiting: 0 },
    ],
  },
  {
    name: "pins and receipts come back",
    isForDisks: true,
    async run(storage) {
      const [a, b] = ["a", "b"].map((name) => ({ name, args: { n: 1n }, json: name }));
      await using(storage, async (store) => {
        for (const [call, isPinned] of [
          [a, true],
          [b, true],
          [a, false],
        ])
          await store.pinStore.setPin(call, isPinned);
        store.evicted(a, "unused", 3);
      });
      const { pinned, evictions } = await using(storage, (store) => store.pinStore.contents);
      return [pinned, evictions.map(({ at: _, ...receipt }) => receipt)];
    },
    expected: [
      [{ name: "b", args: { n: 1n }, json: "b" }],
      [{ name: "a", args: { n: 1n }, reason: "unused", rows: 3 }],
    ],
  },
  {
    name: "users are apart, and so are rows that were read with a share link",
    async run(storage) {
      await using(storage, fill);
      const shared = await using(storage, contents, "ana", "link");
      return [await using(storage, contents, "an"), shared.rows, await using(storage, contents)];
    },
    expected: [NOTHING, undefined, FILLED],
  },
  {
    name: "a wipe takes all that is one user's, and nothing of another's",
    async run(storage) {
      const owners = [["ana"], ["ana", "link"], ["anabel"]];
      for (const owner of owners) await using(storage, fill, ...owner);
      await storage.wipe("ana");
      const left = [];
      for (const owner of owners) left.push(await using(storage, contents, ...owner));
      return left;
    },
    expected: [NOTHING, NOTHING, FILLED],
  },
];
