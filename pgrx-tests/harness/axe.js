import assert from "node:assert/strict";
import axe from "axe-core";

/** Runs every default rule of axe-core on the page as it is. */
export async function assertAccessible(page, what) {
  if (!(await page.evaluate(() => "axe" in globalThis))) await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => {
    for (const animation of document.getAnimations()) animation.finish();
    return globalThis.axe.run({ resultTypes: ["violations"] });
  });
  const found = violations.flatMap(({ id, nodes }) =>
    nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
  );
  assert.deepEqual(found, [], what);
}
