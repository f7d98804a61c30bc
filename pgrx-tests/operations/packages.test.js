// docs/start/install.md, by an ordinary user with nothing but the packages.
import assert from "node:assert/strict";
import { readdirSync, realpathSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { blocks, read } from "../fixtures/pages.js";
import { Cluster, freePort } from "../harness/cluster.js";
import { copyOfBuild, ORDINARY_USER, Program, ROOT, run, SECRET, scratchFolder } from "../harness/index.js";
import { BUILD } from "../harness/paths.js";

const [PREPARE, DECLARE, REMOVE] = blocks("start/install.md", "sql");
const [SERVE, SUBSCRIBE] = blocks("start/install.md", "sh");

test("the packages take an empty database to a synced row", async (t) => {
  const [debs, root, build] = [scratchFolder(), scratchFolder(), await copyOfBuild()];
  await run(join(ROOT, "scripts/deb"), [basename(BUILD), debs]);
  const [extension, ship] = readdirSync(debs)
    .sort()
    .map((name) => join(debs, name));
  await run("dpkg", ["-x", ship, root]);
  // The build's Postgres has Debian's layout. One that is only linked to another's folders has no use for a package.
  const postgres = join(build, "postgres");
  const library = (await run(join(build, "pg_config"), ["--pkglibdir"])).trim();
  if (realpathSync(library).startsWith(postgres)) {
    await run("find", [postgres, "-name", "ship_sync*", "-delete"]);
    await run("dpkg", ["-x", extension, postgres]);
  }

  const cluster = await Cluster.start({ wal_level: undefined }, build);
  const database = await cluster.createDatabase();
  t.after(() => database.close().then(() => cluster.stop()));
  await cluster.psql(database, PREPARE);
  await cluster.stop();
  await cluster.resume();
  await cluster.psql(database, DECLARE);

  const env = {
    PATH: `${root}/usr/bin:/usr/bin:/bin`,
    DATABASE_URL: database.url.replace(/\/\/.*@/, "//ship_node:change%20me@"),
    SHIP_JWT_SECRET: SECRET,
    SHIP_LISTEN: `127.0.0.1:${await freePort()}`,
  };
  const shell = (script) => new Program("sh", ["-c", script], { ...ORDINARY_USER, cwd: root, env });
  const fanout = shell(SERVE);
  await fanout.printed(/reading the log/, "stderr");
  const curl = shell(SUBSCRIBE);
  await curl.printed(/"Fix the door"/);
  await database.sql("UPDATE todos SET title = 'Paint the door'");
  await curl.printed(/"Paint the door"/);
  assert.equal((await fanout.stop()).code, 0);
  await cluster.psql(database, REMOVE);
  assert.equal(await database.value("UPDATE todos SET id = 2 RETURNING title"), "Paint the door");

  await t.test("the image's first start makes a role that a fanout can use", async () => {
    const input = `DROP ROLE ship_node; ${read("docker/init.sql")}`;
    await cluster.client("psql", ["-Xq", "--set=ON_ERROR_STOP=1", "--file=-", database.url], {
      input,
      env: { SHIP_NODE_PASSWORD: "change me" },
    });
    assert.equal((await shell("ship doctor").ended()).code, 0);
  });
});
