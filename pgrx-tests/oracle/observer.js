// One stream, with a record of all that it was sent and of what it held after each frame.

const COUNTER = "last_commit";
const asTexts = (row) => row.map((value) => (value === null ? null : String(value)));

export class Observer {
  /** Each has `views`, with what each of `subscriptions` held. With the counter, it also has its `commit`. */
  frames = [];
  /** The first commit that its first frame may be. */
  earliest = 0;
  #commit;
  #stream;
  #changed = new Set();

  /** Each subscription has `query`, `part`, `args` and `expectation`, and gains what it is sent. */
  constructor(world, user, subscriptions, hasCounter) {
    this.user = user;
    this.hasCounter = hasCounter;
    this.subscriptions = subscriptions.map((each) => ({ ...each, asked: each.args.n, sent: [] }));
    const requests = this.subscriptions.map((each) => requestOf(each));
    this.subscriber = world.subscriber(user, hasCounter ? [...requests, COUNTER] : requests);
    this.subscriber.replica.onEvent = (...event) => this.#hear(...event);
    this.subscriber.on("commit", () => this.#record());
  }

  open(commit) {
    if (!this.frames.length) this.earliest = commit;
    this.subscriber.open();
  }

  reaches(commit) {
    return this.subscriber.until(() => this.#commit >= commit, `commit ${commit}`);
  }

  /** Raises the limit of a query that has `n`, with all of its include paths. */
  async grow(query, by) {
    const { replica, live } = this.subscriber;
    const own = this.subscriptions.filter((each) => each.query === query);
    if (!live || !own.every(({ scope, asked }) => scope?.query.args.n === asked)) return false;
    for (const each of own) each.asked += by;
    await this.subscriber.change(
      own.map((each) => ({ ...requestOf(each), replaces: replica.numbered.indexOf(each.scope) })),
    );
    return true;
  }

  /** Waits until all that has committed has arrived. Receipts come in commit order, and a refused write has one. */
  async drain() {
    await this.subscriber.mutate("a write that marks the end of the stream");
  }

  /** Waits until each query has the limit that was last asked for, and is not refreshing. */
  async settle() {
    const isDone = ({ query, scope, asked }) =>
      scope && scope.query.args.n === asked && (query.strategy !== "refresh" || scope.state === "current");
    await this.subscriber.until(() => this.subscriptions.every(isDone), "every query to be current");
    await this.drain();
  }

  #hear(scope, event, { put = [], remove = [] }) {
    const { name, include } = scope.query;
    if (name === COUNTER) {
      this.#commit = scope.held()[0]?.[1];
      return;
    }
    const subscription = this.subscriptions.find(({ query, part }) => query.name === name && part.include === include);
    if (event === "scope" || scope.state === "withdrawn") subscription.scope = scope;
    const { columns, key } = scope;
    for (const row of put) subscription.sent.push({ columns, values: asTexts(row) });
    for (const row of remove) subscription.sent.push({ columns: key.map((at) => columns[at]), values: asTexts(row) });
    this.#changed.add(subscription);
  }

  #record() {
    const { stream } = this.subscriber.replica;
    const isResumed = stream !== this.#stream;
    const before = this.frames.at(-1)?.views;
    const views = this.subscriptions.map((subscription, at) => {
      const { scope, asked } = subscription;
      if (!scope || scope.state === "withdrawn") return undefined;
      const rows = this.#changed.has(subscription) ? scope.held().map(asTexts) : before[at].rows;
      const isCurrent = scope.state === "current" && scope.query.args.n === asked;
      // Nobody has judged the rows that a client comes back with, until their next result.
      const isStored = !isCurrent && before?.[at] !== undefined && (isResumed || before[at].isStored);
      return { columns: scope.columns, rows, n: scope.query.args.n, isCurrent, isStored };
    });
    this.frames.push({ views, commit: this.#commit });
    this.#changed.clear();
    this.#stream = stream;
  }
}

function requestOf({ query, part, args, asked }) {
  return { name: query.name, include: part.include, args: "n" in args ? { ...args, n: asked } : args };
}
