// The part of Playwright's `Page` that the shared tests use.

import { EventEmitter } from "node:events";
import { poll } from "../wait.js";
import { installClock } from "./clock.js";

/** WebDriver's codes for the keys that type no character. */
const KEYS = {
  Backspace: "\uE003",
  Enter: "\uE006",
  Shift: "\uE008",
  Control: "\uE009",
  End: "\uE010",
  Home: "\uE011",
  ArrowUp: "\uE013",
  Delete: "\uE017",
};

/** A script that waits would keep commands from the other pages, so it is asked for its outcome after this long. */
const TURN_MS = 50;

export class Page extends EventEmitter {
  static INIT_SCRIPT = `
    globalThis.driven = { errors: [], outcomes: [], sourceOf: ${sourceOf} };
    addEventListener("error", ({ message }) => driven.errors.push(message));
    addEventListener("unhandledrejection", ({ reason }) => driven.errors.push(String(reason)));`;

  keyboard = {
    press: (chord) => this.#press([chord.split(/\+(?=.)/).map((key) => KEYS[key] ?? key)]),
    type: (text) => this.#press(Array.from(text, (character) => [character])),
  };
  /** It is installed in the pages that load from then on. */
  clock = {
    install: () => this.#context.addInitScript(installClock),
    fastForward: (ms) => this.evaluate((ms) => driven.fastForward(ms), ms),
  };
  #context;
  #send;
  #isClosed = false;
  #evaluations = 0;

  constructor(context, send) {
    super();
    this.#context = context;
    this.#send = send;
  }

  setDefaultTimeout() {}

  isClosed() {
    return this.#isClosed;
  }

  goto(url) {
    return this.#load("/url", { url });
  }

  /** Each command makes its window the current one. */
  bringToFront() {}

  reload() {
    return this.#load("/refresh", {});
  }

  close() {
    this.#isClosed = true;
    return this.#send("/window", undefined, "DELETE");
  }

  async evaluate(run, argument) {
    const slot = `driven.outcomes[${this.#evaluations++}]`;
    let start = `${slot} = (async () => (${run})(${sourceOf(argument)}))().then(
      (value) => ({ value: driven.sourceOf(value) }), (error) => ({ error: String(error) }));`;
    const { value, error } = await poll(async () => {
      const script = `${start} const later = new Promise((resolve) => setTimeout(resolve, ${TURN_MS}));
        return Promise.race([${slot}, later]).then((outcome) => [outcome, driven.errors.splice(0)]);`;
      start = "";
      const [outcome, errors] = await this.#send("/execute/sync", { script, args: [] });
      for (const message of errors) this.emit("pageerror", new Error(message));
      return outcome;
    }, `the outcome of ${run}`);
    if (error) throw new Error(error);
    return Function(`return ${value}`)();
  }

  async #load(path, body) {
    await this.#send(path, body);
    await this.#send("/execute/sync", { script: this.#context.initScript, args: [] });
  }

  #press(chords) {
    const all = (type, keys) => keys.map((value) => ({ type, value }));
    const actions = chords.flatMap((keys) => [...all("keyDown", keys), ...all("keyUp", keys.toReversed())]);
    return this.#send("/actions", { actions: [{ type: "key", id: "keyboard", actions }] });
  }
}

/** An expression for a value. JSON would lose `undefined`, bigints and bytes. */
function sourceOf(value) {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value !== "object" || !value) return Object.is(value, -0) ? "-0" : String(value);
  if (Array.isArray(value)) return `[${value.map(sourceOf)}]`;
  if (Symbol.iterator in value) return `new ${value.constructor.name}(${sourceOf([...value])})`;
  return `{${Object.entries(value).map(([key, each]) => `${JSON.stringify(key)}: ${sourceOf(each)}`)}}`;
}
