import type { Client, DeadLetter, Inspection, Write } from "../api/client.js";
import { type Html, html } from "../features/elements/html.js";
import { render } from "../features/elements/render.js";
import { airplane } from "./airplane.js";
import { STYLE } from "./style.js";

type Database = Client<unknown, unknown, unknown, unknown>;

/** Queries and counters tell nobody when they change. */
const REFRESH_MS = 250;
const MOST_ROWS = 100;

/** Shows the airplane switch and the cores of `db` in a corner of the page, until `db` is closed. */
export function withOverlay(db: Database): Database {
  const host = document.createElement("ship-dev");
  const root = host.attachShadow({ mode: "open" });
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(STYLE);
  root.adoptedStyleSheets = [sheet];
  const panel = root.appendChild(Object.assign(document.createElement("aside"), { ariaLabel: "Ship Sync" }));
  let isOpen = false;
  const draw = () => render(panel, panelHtml(db, isOpen));

  panel.onclick = ({ target }) => {
    const name = (target as Element).closest("button")?.name;
    if (name === "airplane") airplane.set(!airplane.get());
    if (name === "inspect") isOpen = !isOpen;
    draw();
  };
  const stop = airplane.subscribe(draw);
  const timer = setInterval(draw, REFRESH_MS);
  // A framework may own the body, and replace it.
  document.documentElement.append(host);

  const { close } = db;
  return Object.assign(db, {
    close(...given: Parameters<Database["close"]>) {
      clearInterval(timer);
      stop();
      host.remove();
      return close(...given);
    },
  });
}

function panelHtml(db: Database, isOpen: boolean): Html {
  const { queued } = db.writes.get();
  return html`${isOpen && insidesHtml(db)}
    <p data-key="bar">
      <button type="button" name="airplane" role="switch" aria-checked="${airplane.get()}">Airplane</button>
      <button type="button" name="inspect" aria-expanded="${isOpen}">
        Sync: ${db.status.get().connection}${queued.length > 0 && `, ${queued.length} queued`}
      </button>
    </p>`;
}

function insidesHtml(db: Database): Html {
  const inspection = db.inspect();
  const { queued, stored = 0, failed, dead } = db.writes.get();
  const queries = inspection.queries.map(({ name, args, state, rows, pinned }) => [
    callHtml(name, args),
    pinned ? `${state}, pinned` : state,
    rows,
  ]);
  const queue = [
    ...failed.map((write) => writeCells(write, "failed")),
    ...dead.map((write) => writeCells(write, "dead")),
    ...queued.slice(0, MOST_ROWS).map((write, at) => writeCells(write, at < stored ? "on disk" : "in memory")),
  ];
  return html`<section tabindex="0" aria-label="Inspection">
    ${countersHtml(inspection)}
    ${tableHtml("Queries", ["Query", "State", "Rows"], queries, queries.length)}
    ${tableHtml("Queue", ["Write", "Kind", "State"], queue, queued.length + failed.length + dead.length)}
  </section>`;
}

function countersHtml({ writes, demotions, lag_ms }: Inspection): Html {
  const counters = { ...writes, demotions, lag: lag_ms === undefined ? "–" : `${Math.round(lag_ms)} ms` };
  return html`<dl>${Object.entries(counters).map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`;
}

function tableHtml(title: string, heads: readonly string[], rows: readonly unknown[][], count: number): Html {
  const body = rows.slice(0, MOST_ROWS).map((cells) => html`<tr>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`);
  return html`<table>
    <caption>${title} (${count})</caption>
    ${count > 0 && html`<thead><tr>${heads.map((head) => html`<th>${head}</th>`)}</tr></thead><tbody>${body}</tbody>`}
  </table>`;
}

function writeCells(write: Write | DeadLetter, state: string): unknown[] {
  const call = write.kind === "lost" ? `${write.count} writes` : callHtml(write.name, write.args);
  return [call, write.kind, html`${state}${"failure" in write && detailHtml(write.failure.message)}`];
}

function callHtml(name: string, args: Write["args"]): Html {
  const json = JSON.stringify(args, (_, value) => (typeof value === "bigint" ? String(value) : value)).slice(0, 500);
  return html`${name}${json !== "{}" && detailHtml(json)}`;
}

function detailHtml(text: string): Html {
  return html`<small title="${text}">${text}</small>`;
}
