// Runs `ship dev` with the generated issues, and keeps the app bundled. Arguments go on to `ship dev`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { context } from "esbuild";

const cwd = fileURLToPath(new URL(".", import.meta.url));
const flags = ["--schema=schema.sql", "--seed=seed.sql", "--react", "--out=sync", "--app=public"];
const ship = spawn("ship", ["dev", ...flags, ...process.argv.slice(2)], { cwd, stdio: ["ignore", "pipe", "inherit"] });
ship.on("exit", (code) => process.exit(code ?? 1));
process.on("exit", () => ship.kill());
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => ship.kill());

// `ship dev` prints its address once it has written the client, which the app imports.
await once(ship.stdout, "readable");
const bundle = await context({
  absWorkingDir: cwd,
  entryPoints: ["app/main.tsx"],
  outfile: "public/main.js",
  bundle: true,
  minify: true,
  format: "esm",
});
await bundle.rebuild();
await bundle.watch();
ship.stdout.pipe(process.stdout);
