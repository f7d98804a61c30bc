// Our side of pages.mjs.
export async function open({ folder, url, token, list }) {
  const { connect } = await import(`${folder}/index.js`);
  const db = connect({ url, token: () => token, onDeadLetter: console.error });
  await watch(db.query.bare_issue({ issue: list.workspace }));

  let shown;
  return {
    async show(n) {
      const before = shown;
      shown = await watch(db.query.recent_issues({ ...list, n }));
      before?.stop();
    },
    lines: () =>
      shown.data.map(({ value, included }) => ({
        id: value.id,
        title: value.title,
        assignee: included.assignee_id?.value.name ?? null,
        labels: included.issue_labels.map((link) => link.included.label_id.value.name).sort(),
      })),
    close: () => db.close(),
  };
}

function watch(query) {
  return new Promise((resolve, reject) => {
    const stop = query.subscribe((synced) => {
      if (synced.state === "failure") reject(new Error(JSON.stringify(synced.failure)));
      if (synced.state === "success") resolve({ data: synced.data, stop: () => stop() });
    });
  });
}
