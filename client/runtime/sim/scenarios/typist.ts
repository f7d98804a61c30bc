import type { TextDocument } from "../../features/text/api.js";
import type { SimTab } from "../browser/tab.js";
import type { Run, RunChecker } from "../checks/runs.js";
import type { World } from "../world.js";

/** The user at one tab, who has a document open. Every text that it shows is checked. */
export class Typist {
  readonly tab: SimTab;
  readonly document: TextDocument;
  readonly #world: World;
  readonly #checker: RunChecker;
  #run: Run = [];
  /** The characters that were typed or deleted since all was last saved. */
  #recent: string[] = [];

  constructor(world: World, checker: RunChecker, tab: SimTab, document: TextDocument) {
    this.tab = tab;
    this.document = document;
    this.#world = world;
    this.#checker = checker;
    document.subscribe((synced) => {
      const text = document.text();
      world.log?.(`${tab.name} reads "${text}"`, this);
      checker.check(tab.name, text);
      if ("data" in synced && synced.data.is_saved) this.#recent = [];
    });
  }

  get isReady(): boolean {
    return this.tab.isAwake && "data" in this.document.get();
  }

  get isSaved(): boolean {
    const synced = this.document.get();
    return "data" in synced && synced.data.is_saved;
  }

  /** Types the next key of the run, or begins one. */
  type(): void {
    const caret = this.#caret();
    if (caret === undefined) this.begin(false);
    else this.#replace(caret, "", true);
  }

  backspace(): void {
    const last = this.#last();
    if (last) this.#replace(this.document.text().indexOf(last), last, false);
  }

  /** Begins a run outside the others, most often at the end. It may replace the run before that place. */
  begin(replaces: boolean): void {
    const { random } = this.#world;
    const characters = [...this.document.text()];
    const runAt = (index: number) => this.#checker.runOf(characters[index]);
    const gaps = [...characters.keys()].filter((index) => runAt(index - 1) !== runAt(index));
    const gap = (random.chance(0.4) ? random.pick(gaps) : undefined) ?? characters.length;
    const before = characters.slice(0, gap);
    const replaced = before.filter((_, index) => replaces && runAt(index) === runAt(gap - 1)).join("");
    this.#run = [];
    this.#replace(before.join("").length - replaced.length, replaced, true);
  }

  crash(): void {
    this.#checker.doubt(this.#recent);
    this.tab.crash();
  }

  #last(): string | undefined {
    const text = this.document.text();
    return this.#run.findLast((character) => text.includes(character));
  }

  #caret(): number | undefined {
    const last = this.#last();
    return last ? this.document.text().indexOf(last) + last.length : undefined;
  }

  #replace(at: number, old: string, types: boolean): void {
    const typed = types ? this.#checker.type(this.#run) : "";
    for (const character of old) this.#checker.delete(character);
    this.#recent.push(...old, ...typed);
    this.#world.counters.add("keystrokes");
    this.#world.log?.(`${this.tab.name} replaces "${old}" at ${at} with "${typed}"`);
    this.document.replace(at, at + old.length, typed);
  }
}
