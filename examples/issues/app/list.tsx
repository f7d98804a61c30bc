import { memo, useEffect, useRef, useState } from "react";
import { usePages } from "../sync/react.js";
import { db } from "./db.js";
import { type Listed, PRIORITIES, STATUSES, type Status, type Workspace } from "./model.js";
import { Checkbox, Day, Label, Placeholder, Select } from "./parts.js";

const ORDERS = { recent_issues: "Last updated", oldest_issues: "Oldest", urgent_issues: "Priority" };
type Order = keyof typeof ORDERS;

export function List({ workspace, status, opened }: { workspace: Workspace; status: Status | null; opened: string }) {
  const [order, setOrder] = useState<Order>("recent_issues");
  const [label, setLabel] = useState("");
  const [assignee, setAssignee] = useState("");
  const [overdue, setOverdue] = useState(false);
  const [typed, setTyped] = useState("");
  const words = useDebounced(typed.trim());

  const shared = { workspace: workspace.id, state: status, n: 50 };
  const filters = { ...shared, label: label || null, assignee: assignee || null, overdue };
  const filtered = usePages(db.query[order], words ? null : filters, "n");
  const found = usePages(db.query.search_issues, words ? { ...shared, words } : null, "n");
  const { result, hasMore, loadMore } = words ? found : filtered;

  function create(form: FormData) {
    const id = crypto.randomUUID();
    db.mutate.create_issue({ id, workspace: workspace.id, title: String(form.get("title")) });
    location.hash = id;
  }

  return (
    <section className="list" aria-label="Issues">
      <div className="bar">
        <input
          type="search"
          aria-label="Search titles"
          placeholder="Search titles"
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
        <form action={create}>
          <input name="title" aria-label="New issue" placeholder="New issue" maxLength={200} required />
          <button type="submit">Create</button>
        </form>
      </div>
      <fieldset className="bar" aria-label="Filters" disabled={words !== ""}>
        <Select label="Label" none="Any" options={workspace.labels} value={label} onChange={setLabel} />
        <Select label="Assignee" none="Anyone" options={workspace.people} value={assignee} onChange={setAssignee} />
        <Select label="Sort by" options={ORDERS} value={order} onChange={(name) => setOrder(name as Order)} />
        <Checkbox checked={overdue} onChange={setOverdue}>
          Overdue
        </Checkbox>
      </fieldset>
      <div className="rows">
        <Placeholder of={result} />
        {"data" in result && (
          <>
            <ul>
              {result.data.map((issue) => (
                <Row key={keyOf(issue)} issue={issue} isOpen={issue.value.id === opened} />
              ))}
            </ul>
            {result.data.length === 0 && <p className="note">No issues match.</p>}
            {hasMore && <More key={result.data.length} onNear={loadMore} />}
          </>
        )}
      </div>
    </section>
  );
}

// To bring a row forward, React would move all the rows that it passes, and the browser would lose its place among
// them. With a new key, only that row changes.
const keyOf = ({ value }: Listed) => `${value.id} ${value.priority} ${value.modified_at}`;

// An unchanged entry is the same object as before, so a longer list renders only its new rows.
const Row = memo(function Row({ issue: { value, included }, isOpen }: { issue: Listed; isOpen: boolean }) {
  return (
    <li>
      <a href={`#${value.id}`} aria-current={isOpen}>
        <span className="status" data-status={value.status} role="img" aria-label={STATUSES[value.status]} />
        <span className="number">{value.number}</span>
        <span className="title">{value.title}</span>
        {value.confidential && <span className="flag">Confidential</span>}
        <span className="labels">
          {included.issue_labels.map(
            ({ included: { label_id: label } }) => label && <Label key={label.value.id} {...label.value} />,
          )}
        </span>
        <span className="priority" data-priority={value.priority}>
          {PRIORITIES[value.priority]}
        </span>
        <span className="assignee">{included.assignee_id?.value.name}</span>
        <Day time={value.modified_at} />
      </a>
    </li>
  );
});

/** Calls `onNear` when the end of the list comes within a screen of the view. */
function More({ onNear }: { onNear(): void }) {
  const end = useRef<HTMLParagraphElement>(null);
  useEffect(() => {
    const element = end.current as HTMLElement;
    const options = { root: element.parentElement, rootMargin: "100%" };
    const observer = new IntersectionObserver(
      (seen) => seen.some((entry) => entry.isIntersecting) && onNear(),
      options,
    );
    observer.observe(element);
    return () => observer.disconnect();
  }, [onNear]);
  return (
    <p ref={end} className="note more">
      Loading more…
    </p>
  );
}

function useDebounced(text: string) {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(setSettled, 200, text);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
}
