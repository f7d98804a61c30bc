import type { TextDocument } from "../../features/text/api.js";
import type { Row } from "../../schema/schema.js";
import type { SimDevice } from "../browser/device.js";
import { RunChecker } from "../checks/runs.js";
import { revive } from "../context/values.js";
import type { World } from "../world.js";
import { type Action, brew, calm, pause } from "./chaos.js";
import { Typist } from "./typist.js";

const ACTIONS = 60;
const DEVICES = 3;
const MOST_TABS = 2;
/** Longer than a tab waits before it sends the text of another. */
const HANDOVER_MS = 4000;
/** Longer than the tabs of a device need to agree on their leader and their rows. */
const TAKEOVER_MS = 20_000;
/** A tab that closes in the instant in which another stores its keys cannot merge its own. Nobody is that quick. */
const CLOSING_MS = 500;
const MOST_HANDOVERS = 20;

/** See `Request::PopulateDocument` in simulator/src/world.rs. */
interface Populated {
  readonly name: string;
  readonly column: string;
  readonly key: Row;
  readonly users: readonly string[];
}

type Documents = Readonly<Record<string, Readonly<Record<string, (key: unknown) => TextDocument>>>>;

/** Users type in one document, mostly at one place, while things go wrong. */
export async function typing(world: World): Promise<void> {
  const { random, schema } = world;
  const found = await world.ask<Populated | null>('"populate_document"');
  if (!found) return;
  const { table } = schema.queries[`${found.name}_room`] ?? {};
  const [label] = Object.entries(schema.tables).find(([, each]) => each === table) ?? [];
  const [key] = Object.values(revive(found.key));
  const checker = new RunChecker(world);
  const devices = Array.from({ length: DEVICES }, () => world.device(random.pick(found.users) as string));
  let typists: Typist[] = [];

  function open(device: SimDevice): void {
    if (device.tabs.length >= MOST_TABS) return;
    const tab = device.open();
    const documents = (tab.db as unknown as { text: Documents }).text[label as string];
    typists.push(new Typist(world, checker, tab, documents?.[(found as Populated).column]?.(key) as TextDocument));
  }

  function assertSame([first, ...others]: readonly Typist[]): void {
    const other = others.find(({ document }) => document.text() !== first?.document.text());
    if (other)
      world.fail(
        7,
        `${first?.tab.name} shows ${first?.document.text()}, and ${other.tab.name} ${other.document.text()}`,
      );
  }

  for (const device of devices) open(device);
  if (random.chance(0.7)) open(devices[0] as SimDevice);
  await world.settle();

  const work: Action<Typist>[] = [
    [24, (typist) => typist.type()],
    [2, (typist) => typist.backspace()],
    [2, (typist) => typist.begin(random.chance(0.3))],
  ];
  const trouble: Action<Typist>[] = [
    [2, (_, device) => open(device)],
    [1, ({ tab }) => world.wait(CLOSING_MS).then(() => tab.close())],
    [1, (typist) => typist.crash()],
    [1, ({ tab }) => tab.freeze()],
    [2, (_, device) => device.isOnline && device.goOffline(random.chance(0.2))],
    [1, () => world.restartFanout()],
  ];
  const pick = brew(world, work, trouble);
  for (let left = ACTIONS; left > 0; left--) {
    const typist = random.pick(typists.filter(({ isReady }) => isReady));
    if (typist) await pick()(typist, typist.tab.device as SimDevice);
    await pause(world);
  }

  for (const { tab } of typists) tab.thaw();
  typists = typists.filter(({ tab }) => tab.isAwake);
  await world.wait(TAKEOVER_MS);
  for (const device of devices.filter(({ isOnline }) => !isOnline)) {
    assertSame(typists.filter(({ tab, isReady }) => isReady && tab.device === device));
  }

  await calm(world, devices);
  for (const device of devices) if (!device.tabs.length) open(device);
  let handovers = 0;
  do {
    if (handovers++ > MOST_HANDOVERS) world.fail(5, "some typing is never sent");
    await world.wait(HANDOVER_MS);
    await world.settle();
  } while (typists.some(({ isSaved }) => !isSaved));
  // This device has only what the database has.
  open(world.device(found.users[0] as string));
  await world.settle();
  assertSame(typists);
  for (const { tab, document } of typists) checker.checkWhole(tab.name, document.text());
}
