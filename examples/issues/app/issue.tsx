import { type Entries, set } from "../sync/index.js";
import { useDraft, usePages, useQuery } from "../sync/react.js";
import { db } from "./db.js";
import { PRIORITIES, STATUSES, type Status, type Workspace } from "./model.js";
import { Checkbox, Day, Label, Placeholder, Select } from "./parts.js";

const focus = (element: HTMLElement | null) => element?.focus();

export function Issue({ id, workspace }: { id: string; workspace: Workspace }) {
  const found = useQuery(db.query.issue_by_id, { issue: id });
  const issue = "data" in found ? found.data : undefined;

  function close() {
    location.hash = "";
    document.querySelector<HTMLElement>(`a[href="#${id}"]`)?.focus({ preventScroll: true });
  }

  return (
    <article aria-label="Issue" tabIndex={-1} ref={focus}>
      <button type="button" className="close" onClick={close}>
        Close
      </button>
      <Placeholder of={found} />
      {issue === null && <p role="alert">This issue is confidential, or it does not exist.</p>}
      {issue && (
        <>
          <h2>
            Issue {issue.value.number}{" "}
            <span className="note">
              by {issue.included.creator_id?.value.name}, <Day time={issue.value.created_at} />
            </span>
          </h2>
          <Fields issue={issue.value} people={workspace.people} />
          <fieldset className="toggles">
            <legend>Labels</legend>
            {workspace.labels.map((label) => (
              <Checkbox
                key={label.id}
                checked={issue.included.issue_labels.some(({ value }) => value.label_id === label.id)}
                onChange={(isOn) => db.mutate[isOn ? "add_label" : "remove_label"]({ issue: id, label: label.id })}
              >
                <Label {...label} />
              </Checkbox>
            ))}
          </fieldset>
          <Comments issue={id} />
        </>
      )}
    </article>
  );
}

function Fields({ issue, people }: { issue: Entries["issues"]["value"]; people: Workspace["people"] }) {
  const update = (changes: Parameters<typeof db.table.issues.update>[1]) => db.table.issues.update(issue.id, changes);
  const title = useDraft(issue.title, (text) => update({ title: set(text) }));
  const description = useDraft(issue.description, (text) => update({ description: set(text) }));
  // An issue is due at the end of a day in UTC.
  const due = useDraft(issue.due_at?.slice(0, 10) ?? "", (day) =>
    update({ due_at: set(day ? `${day}T23:59:59Z` : null) }),
  );
  return (
    <>
      <input className="heading" aria-label="Title" maxLength={200} {...title} />
      <textarea aria-label="Description" placeholder="Add a description" {...description} />
      <div className="fields">
        <Select
          label="Status"
          options={STATUSES}
          value={issue.status}
          onChange={(status) => update({ status: set(status as Status) })}
        />
        <Select
          label="Priority"
          options={PRIORITIES}
          value={issue.priority}
          onChange={(priority) => update({ priority: set(Number(priority)) })}
        />
        <Select
          label="Assignee"
          none="Nobody"
          options={people}
          value={issue.assignee_id}
          onChange={(user) => update({ assignee_id: set(user || null) })}
        />
        <label className="field">
          <span>Due</span>
          <input type="date" {...due} />
        </label>
      </div>
      <Checkbox checked={issue.confidential} onChange={(isOn) => update({ confidential: set(isOn) })}>
        Confidential: only its creator and its assignee see it
      </Checkbox>
    </>
  );
}

function Comments({ issue }: { issue: string }) {
  const { result, hasMore, loadMore } = usePages(db.query.last_comments, { issue, n: 10 }, "n");

  function add(form: FormData) {
    db.mutate.add_comment({ id: crypto.randomUUID(), issue, body: String(form.get("body")) });
  }

  return (
    <section className="comments" aria-label="Comments">
      <h3>Comments</h3>
      <form action={add}>
        <input name="body" aria-label="New comment" placeholder="Write a comment" required />
        <button type="submit">Comment</button>
      </form>
      <Placeholder of={result} />
      <ol>
        {"data" in result &&
          result.data.map(({ value, included }) => (
            <li key={value.id}>
              <b>{included.author_id?.value.name}</b> <Day time={value.created_at} />
              <p>{value.body}</p>
            </li>
          ))}
      </ol>
      {hasMore && (
        <button type="button" className="more" onClick={loadMore}>
          Older
        </button>
      )}
    </section>
  );
}
