// Opens lists through one side's own client, and makes them longer. It prints each step's time, and the last rows.
// The arguments are that side's module, and the job as JSON.
const { open } = await import(process.argv[2]);
const { visits, ...settings } = JSON.parse(process.argv[3]);

const results = [];
for (const { limits, ...visit } of visits) {
  const client = await open({ ...settings, ...visit });
  const times = [];
  for (const limit of limits) {
    await new Promise((resolve) => setTimeout(resolve, 10));
    const started = performance.now();
    await client.show(limit);
    times.push(performance.now() - started);
  }
  results.push({ times, lines: client.lines() });
  await client.close();
}
process.stdout.write(JSON.stringify(results), () => process.exit());
