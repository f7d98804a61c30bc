// What every `Storage` must do. It imports nothing, so that a browser can run it too.

const LAYOUT = { tag: "t", columns: ["id", "title"], key: [0] };
const write = (id, more) => ({ id, name: "note", kind: "accepted", args: { n: BigInt(id) }, json: "{}", ...more });

function scope(name, count) {
  const rows = new Map(Array.from({ length: count }, (_, id) => [id, { cells: [id, name] }]));
  return { call: { name, args: {}, json: name }, layout: LAYOUT, rows };
}

const at = (cursor, ...scopes) => ({ cursor, asOf: 1, client: "c", settled: 0, scopes });

/** Opens a store, lets `use` have it, and closes it. */
async function using(storage, use, user = "ana", share = undefined) {
  const store = await storage.open(user, share);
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
