import { html } from "../elements/html.js";
import { render } from "../elements/render.js";
import { airplane } from "./airplane.js";
import { STYLE } from "./style.js";
/** Queries and counters tell nobody when they change. */
const REFRESH_MS = 250;
const MOST_ROWS = 100;
/** Shows the airplane switch and the insides of `db` in a corner of the page, until `db` is closed. */
export function withOverlay(db) {
    const host = document.createElement("ship-dev");
    const root = host.attachShadow({ mode: "open" });
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLE);
    root.adoptedStyleSheets = [sheet];
    const panel = root.appendChild(Object.assign(document.createElement("aside"), { ariaLabel: "Ship Sync" }));
    let isOpen = false;
    const draw = () => render(panel, panelHtml(db, isOpen));
    panel.onclick = ({ target }) => {
        const name = target.closest("button")?.name;
        if (name === "airplane")
            airplane.set(!airplane.get());
        if (name === "inspect")
            isOpen = !isOpen;
        draw();
    };
    const stop = airplane.subscribe(draw);
    const timer = setInterval(draw, REFRESH_MS);
    // A framework may own the body, and replace it.
    document.documentElement.append(host);
    const { close } = db;
    return Object.assign(db, {
        close(...given) {
            clearInterval(timer);
            stop();
            host.remove();
            return close(...given);
        },
    });
}
function panelHtml(db, isOpen) {
    const { queued } = db.writes.get();
    return html `${isOpen && insidesHtml(db)}
    <p data-key="bar">
      <button type="button" name="airplane" role="switch" aria-checked="${airplane.get()}">Airplane</button>
      <button type="button" name="inspect" aria-expanded="${isOpen}">
        Sync: ${db.status.get().connection}${queued.length > 0 && `, ${queued.length} queued`}
      </button>
    </p>`;
}
function insidesHtml(db) {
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
    return html `<section tabindex="0" aria-label="Inspection">
    ${countersHtml(inspection)}
    ${tableHtml("Queries", ["Query", "State", "Rows"], queries, queries.length)}
    ${tableHtml("Queue", ["Write", "Kind", "State"], queue, queued.length + failed.length + dead.length)}
  </section>`;
}
function countersHtml({ writes, demotions, lag_ms }) {
    const counters = { ...writes, demotions, lag: lag_ms === undefined ? "–" : `${Math.round(lag_ms)} ms` };
    return html `<dl>${Object.entries(counters).map(([name, value]) => html `<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`;
}
function tableHtml(title, heads, rows, count) {
    const body = rows.slice(0, MOST_ROWS).map((cells) => html `<tr>${cells.map((cell) => html `<td>${cell}</td>`)}</tr>`);
    return html `<table>
    <caption>${title} (${count})</caption>
    ${count > 0 && html `<thead><tr>${heads.map((head) => html `<th>${head}</th>`)}</tr></thead><tbody>${body}</tbody>`}
  </table>`;
}
function writeCells(write, state) {
    const call = write.kind === "lost" ? `${write.count} writes` : callHtml(write.name, write.args);
    return [call, write.kind, html `${state}${"failure" in write && detailHtml(write.failure.message)}`];
}
function callHtml(name, args) {
    const json = JSON.stringify(args, (_, value) => (typeof value === "bigint" ? String(value) : value)).slice(0, 500);
    return html `${name}${json !== "{}" && detailHtml(json)}`;
}
function detailHtml(text) {
    return html `<small title="${text}">${text}</small>`;
}
