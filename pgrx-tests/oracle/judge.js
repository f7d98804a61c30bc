// Holds what a stream was sent against the history of its round.

import { spell, spellAs } from "./expectations.js";

const STAMP = /stamp-\d+/g;

/** A broken law. Any other error is a failure of the run itself. */
export class Violation extends Error {
  constructor(law, words, query) {
    super(`law ${law}: ${words}`);
    Object.assign(this, { law, query });
  }
}

const isRefreshed = ({ query }) => query.strategy === "refresh";
const nameOf = ({ user }, { query, part, args }) =>
  `${user}'s ${query.strategy} query ${query.name}${part.include ? `.${part.include}` : ""} ${JSON.stringify(args)}`;

/** Law 6: each row, key and total that travelled was in the user's own result at some commit. */
export function checkBytes(history, observer) {
  const stamps = new Set();
  for (const subscription of observer.subscriptions) {
    const allowed = new Set();
    const dues = new Set(history.commits.map((_, commit) => subscription.expectation.at(commit, 0)));
    for (const due of dues) for (const row of due.allowed) allowed.add(row);
    for (const row of allowed) for (const value of Object.values(row)) stamps.add(value);
    const known = new Set(Object.keys(allowed.values().next().value ?? {}));
    const spellings = new Map();
    for (const { columns, values } of subscription.sent) {
      // What only orders, identifies or sums up a row is judged with each frame.
      const judged = columns.filter((column) => known.has(column));
      const name = String(judged);
      if (!spellings.has(name)) spellings.set(name, new Set([...allowed].map((row) => spellAs(judged, row))));
      if (spellings.get(name).has(spell(values.filter((_, at) => known.has(columns[at]))))) continue;
      const words = `${nameOf(observer, subscription)} was sent ${spell(values)} (${columns}), which it never had`;
      throw new Violation(6, words, subscription.query);
    }
  }
  const leaked = observer.subscriber.bytes.match(STAMP)?.find((stamp) => !stamps.has(stamp));
  if (leaked) throw new Violation(6, `${observer.user} was sent ${leaked}, which none of their queries ever had`);
}

/**
 * Laws 2, 4 and 7: each frame is one commit for all its queries, and no earlier one than the frame before. A result that
 * is refreshing may be older, but never goes back either. The last frame is the last commit.
 */
export function checkFrames(history, observer) {
  const { frames, subscriptions } = observer;
  const reached = subscriptions.map(() => 0);
  const verdicts = subscriptions.map(() => ({}));
  let position = observer.earliest;

  function faultOf(at, view, commit) {
    const { expectation } = subscriptions[at];
    const due = expectation.at(commit, view.n);
    if (verdicts[at].rows !== view.rows || verdicts[at].due !== due) {
      verdicts[at] = { rows: view.rows, due, fault: expectation.fault(view, due) };
    }
    return verdicts[at].fault;
  }

  /** The first of the commits in that range at which `faultsAt` finds nothing. */
  function locate(law, first, last, faultsAt) {
    const faults = [];
    for (let commit = first; commit <= last; commit++) {
      const [fault] = faultsAt(commit);
      if (!fault) return commit;
      faults.push({ commit, ...fault });
    }
    if (!faults.length)
      throw new Violation(2, `a stream of ${observer.user} went back from ${first} to commit ${last}`);
    const { commit, at, words } = faults.reduce((a, b) => (b.words.length < a.words.length ? b : a));
    const place = `is none of the commits ${first} to ${last}. Compared with commit ${commit}, it`;
    const error = new Violation(
      law,
      `${nameOf(observer, subscriptions[at])} ${place} ${words}`,
      subscriptions[at].query,
    );
    throw Object.assign(error, { commit });
  }

  for (const [number, { views, commit }] of frames.entries()) {
    const isLast = number === frames.length - 1;
    const shown = [...views.keys()].filter((at) => views[at]);
    const lagging = shown.filter((at) => isRefreshed(subscriptions[at]) && !views[at].isCurrent);
    const faultsOf = (all) => (commit) =>
      all.map((at) => ({ at, words: faultOf(at, views[at], commit) })).filter(({ words }) => words);
    const last = commit ?? history.last;
    for (const at of lagging) reached[at] = locate(2, reached[at], last, faultsOf([at]));

    const current = shown.filter((at) => !lagging.includes(at));
    const first = Math.max(position, ...reached, isLast ? history.last : (commit ?? 0));
    position = locate(isLast ? 7 : 4, first, last, faultsOf(current));
    for (const at of current) reached[at] = position;
    if (commit === undefined) continue;
    for (const at of lagging) checkWithdrawal(observer, subscriptions[at], views[at], commit);
  }
}

/** A result that is refreshing may be out of date, but has no card that the user has lost. */
function checkWithdrawal(observer, subscription, { columns, rows, isStored }, commit) {
  const at = columns.indexOf("birth");
  if (at < 0 || isStored) return;
  const hidden = subscription.hiddenCards(commit);
  const lost = rows.find((row) => hidden.includes(row[at]));
  if (!lost) return;
  const words = `${nameOf(observer, subscription)} still shows ${spell(lost)} at commit ${commit}, which hides it`;
  throw Object.assign(new Violation(6, words, subscription.query), { commit });
}
