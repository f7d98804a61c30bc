import { chmodSync, chownSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BUILD } from "./paths.js";
import { ORDINARY_USER, run } from "./program.js";

const root = mkdtempSync(join(tmpdir(), "ship-test-"));
chmodSync(root, 0o755);
process.on("exit", () => rmSync(root, { recursive: true, force: true, maxRetries: 5 }));

/** An empty folder that an ordinary user can write, removed when the test file ends. */
export function scratchFolder() {
  const folder = mkdtempSync(join(root, "d"));
  if (ORDINARY_USER.uid) chownSync(folder, ORDINARY_USER.uid, ORDINARY_USER.gid);
  return folder;
}

/** A copy of `ship` and its Postgres that an ordinary user can run, wherever the checkout is. */
export async function copyOfBuild(folder = scratchFolder()) {
  const parts = ["ship", "pg_config", "postgres"].map((part) => join(BUILD, part));
  await run("cp", ["-al", ...parts, folder]).catch(() => run("cp", ["-a", "--remove-destination", ...parts, folder]));
  return folder;
}
