import { useState, useSyncExternalStore } from "react";
import { useQuery } from "../sync/react.js";
import { db, me } from "./db.js";
import { Issue } from "./issue.js";
import { List } from "./list.js";
import { STATUSES, type Status, type Workspace } from "./model.js";
import { Connection, Placeholder } from "./parts.js";

export function App() {
  const found = useQuery(db.query.my_workspace);
  const [status, setStatus] = useState<Status | null>(null);
  const opened = useSyncExternalStore(onHashChange, () => location.hash.slice(1));
  if (!("data" in found)) return <Placeholder of={found} />;
  if (!found.data) return <p role="alert">You are in no workspace.</p>;

  const { value, included } = found.data;
  const workspace: Workspace = {
    id: value.id,
    labels: included.labels.map((label) => label.value),
    people: included.members
      .flatMap((member) => member.included.user_id?.value ?? [])
      .sort((a, b) => a.name.localeCompare(b.name)),
  };
  return (
    <>
      <header>
        <h1>{value.name}</h1>
        <p className="note">{workspace.people.find(({ id }) => id === me)?.name}</p>
        <Statuses workspace={value.id} chosen={status} choose={setStatus} />
        <Connection />
      </header>
      <main>
        <List workspace={workspace} status={status} opened={opened} />
        {/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/.test(opened) && (
          <Issue key={opened} id={opened} workspace={workspace} />
        )}
      </main>
    </>
  );
}

function Statuses(props: { workspace: string; chosen: Status | null; choose(status: Status | null): void }) {
  const counts = useQuery(db.query.status_counts, { workspace: props.workspace });
  const count = (status: Status | null) =>
    "data" in counts &&
    counts.data
      .filter(({ value }) => status === null || value.status === status)
      .reduce((sum, { value }) => sum + value.issues, 0n)
      .toLocaleString();
  return (
    <nav aria-label="Statuses">
      {[null, ...(Object.keys(STATUSES) as Status[])].map((status) => (
        <button key={status} type="button" aria-pressed={status === props.chosen} onClick={() => props.choose(status)}>
          <span className="status" data-status={status} />
          {status ? STATUSES[status] : "All issues"} <span className="count">{count(status)}</span>
        </button>
      ))}
    </nav>
  );
}

function onHashChange(callback: () => void) {
  addEventListener("hashchange", callback);
  return () => removeEventListener("hashchange", callback);
}
