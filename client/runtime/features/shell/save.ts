import { download, isCode } from "./download.js";
import type { Report } from "./report.js";
import { digestOf, pageOf, routeOf, type Shell, type ShellStore } from "./store.js";
import type { Visit } from "./visits.js";

const MOST_FILES = 2000;

/** Stores the shell that a tab is running, if the server still has just that. Otherwise the stored one stays. */
export async function save(store: ShellStore, client: string, visit: Visit, report: Report): Promise<Shell> {
  const page = pageOf(report.fallback ?? report.address);
  const { pinned, received } = visit;
  if (!report.isWhole && !pinned && !received.size) {
    throw new Error("the page has more files than the browser lists, so it is stored at the next visit");
  }
  /** Whether each is required. */
  const wanted = new Map<string, boolean>([[page, true]]);
  const missed = report.isWhole ? [] : Array.from(received.keys(), (url) => ({ url, isRequired: false }));
  for (const { url, isRequired } of [...report.files, ...missed]) {
    const bare = url.replace(/#.*/s, "");
    wanted.set(bare, isRequired || wanted.get(bare) === true);
  }
  if (wanted.size > MOST_FILES) throw new Error(`a page may have at most ${MOST_FILES} files`);
  const isNeeded = (url: string) => wanted.get(url) || received.has(url);
  if (pinned && [...wanted.keys()].every((url) => pinned.files[url] || !isNeeded(url))) return pinned;

  const old = pinned ?? (await store.index()).shells.find((shell) => shell.page === page);
  const files: Record<string, string> = {};
  const downloads = new Map<string, Response>();
  async function add(url: string): Promise<void> {
    const ran = pinned?.files[url] ?? received.get(url);
    const isFresh = !pinned && ran !== undefined && ran === old?.files[url];
    const response = isFresh ? undefined : await download(url, url === page, wanted.get(url) === true);
    const digest = response ? await digestOf(response) : isFresh && ran;
    if (digest) files[url] = digest;
    if (!response) return;
    downloads.set(url, response);
    if (ran && ran !== digest && isCode(url, response)) throw new Error(`${url} has changed since the page loaded it`);
  }

  await Promise.all(Array.from(wanted.keys(), add));
  // Until a deploy, the shell keeps the files that other visits loaded.
  const earlier = Object.entries(old?.files ?? {});
  if (pinned || earlier.every(([url, digest]) => (files[url] ?? digest) === digest)) {
    await Promise.all(earlier.flatMap(([url]) => (wanted.has(url) ? [] : add(url))));
  }
  // Nobody saw what the tab ran of these. A deploy in the middle of their download shows in a second one.
  const unseen = [...downloads].filter(
    ([url, response]) => isCode(url, response) && !received.has(url) && files[url] !== old?.files[url],
  );
  await Promise.all(
    unseen.map(async ([url]) => {
      const again = await digestOf((await download(url, false, true)) as Response);
      if (again !== files[url]) throw new Error(`${url} changed while it was being stored`);
    }),
  );

  const shell = { page, files };
  await store.put(client, shell, downloads, report.fallback && (await routeOf(report.address)));
  visit.pinned = shell;
  return shell;
}
