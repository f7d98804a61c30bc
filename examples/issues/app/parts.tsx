import type { CSSProperties, ReactNode } from "react";
import type { Synced } from "../sync/index.js";
import { useStatus, useWrites } from "../sync/react.js";
import { db } from "./db.js";

export function Select(props: {
  label: string;
  value: string | number | null;
  /** The text of the choice that stands for null, if there is to be such a choice. */
  none?: string;
  options: readonly { id: string; name: string }[] | Record<string, string>;
  onChange(value: string): void;
}) {
  const { label, value, none, options, onChange } = props;
  const pairs = Array.isArray(options) ? options.map(({ id, name }) => [id, name]) : Object.entries(options);
  return (
    <label className="field">
      <span>{label}</span>
      <select value={value ?? ""} onChange={(event) => onChange(event.target.value)}>
        {none && <option value="">{none}</option>}
        {pairs.map(([id, name]) => (
          <option key={id} value={id}>
            {name}
          </option>
        ))}
      </select>
    </label>
  );
}

export function Checkbox(props: { checked: boolean; onChange(checked: boolean): void; children: ReactNode }) {
  return (
    <label className="check">
      <input type="checkbox" checked={props.checked} onChange={(event) => props.onChange(event.target.checked)} />
      {props.children}
    </label>
  );
}

export function Label({ name, hue }: { name: string; hue: number }) {
  return (
    <span className="label" style={{ "--hue": hue } as CSSProperties}>
      {name}
    </span>
  );
}

const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

/** A row that Postgres has not confirmed yet may lack its times. */
export function Day({ time }: { time?: string }) {
  return <time dateTime={time}>{DAY.format(time ? new Date(time) : new Date())}</time>;
}

/** Stands in for a query that has no rows to show. */
export function Placeholder({ of }: { of: Synced<unknown> }) {
  if (of.state === "failure") return <p role="alert">{of.failure.message}</p>;
  return of.state === "loading" && <p className="note">Loading…</p>;
}

export function Connection() {
  const { connection } = useStatus(db);
  const { queued, failed, dead } = useWrites(db);
  return (
    <div className="connection" data-connection={connection}>
      {[...failed, ...dead].map(({ id, failure }) => (
        <p key={id} role="alert">
          Not saved: {failure.message}{" "}
          <button type="button" onClick={() => db.writes.dismiss(id)}>
            Dismiss
          </button>
        </p>
      ))}
      <p role="status">
        {{ connecting: "Connecting", live: "Live", lost: "Offline" }[connection]}
        {queued.length > 0 && `, ${queued.length} to save`}
      </p>
    </div>
  );
}
