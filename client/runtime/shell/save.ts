import type { Report } from "./report.js";
import { digestOf, isShareable, pageOf, type Shelf, type Shell } from "./shelf.js";
import { isHtml, type Visit } from "./visits.js";

const MOST_FILES = 2000;
const DOWNLOAD_MS = 120_000;
/** Anything else that a page loads, such as JSON, is stored only if it is required. */
const STATIC = /^(font|image)\/|^text\/css|javascript|font|manifest\+json/i;

/** Stores the shell that a tab is running, if the server still has just that. Otherwise the stored one stays. */
export async function save(shelf: Shelf, client: string, visit: Visit, report: Report): Promise<Shell> {
  const page = pageOf(report.page);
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

  const old = pinned ?? (await shelf.index()).shells.find((shell) => shell.page === page);
  const files: Record<string, string> = {};
  const downloads = new Map<string, Response>();
  async function add(url: string): Promise<void> {
    const ran = pinned?.files[url] ?? received.get(url);
    const isFresh = !pinned && ran !== undefined && ran === old?.files[url];
    const response = isFresh ? undefined : await download(url, url === page, wanted.get(url) === true);
    if (response) downloads.set(url, response);
    const digest = response ? await digestOf(response) : isFresh && ran;
    // A page from the network was rendered for its user, so it may differ from the one that is stored.
    if (ran && digest && ran !== digest && url !== page) throw new Error(`${url} has changed since the page loaded it`);
    if (digest) files[url] = digest;
  }

  await Promise.all(Array.from(wanted.keys(), add));
  // Until a deploy, the shell keeps the files that other visits loaded.
  const earlier = Object.entries(old?.files ?? {});
  if (pinned || earlier.every(([url, digest]) => (files[url] ?? digest) === digest)) {
    await Promise.all(earlier.flatMap(([url]) => (wanted.has(url) ? [] : add(url))));
  }
  // Nobody saw what the tab ran of these. A deploy in the middle of their download shows in a second one.
  const unseen = [...downloads.keys()].filter(
    (url) => url !== page && !received.has(url) && files[url] !== old?.files[url],
  );
  await Promise.all(
    unseen.map(async (url) => {
      const again = await digestOf((await download(url, false, true)) as Response);
      if (again !== files[url]) throw new Error(`${url} changed while it was being stored`);
    }),
  );

  const shell = { page, files };
  await shelf.put(client, shell, downloads, report.isFallback);
  visit.pinned = shell;
  return shell;
}

/** Asks as a stranger would, with no cookie, so that the answer cannot be one user's. */
async function download(url: string, isPage: boolean, isRequired: boolean): Promise<Response | undefined> {
  const options = { credentials: "omit", cache: "no-cache", signal: AbortSignal.timeout(DOWNLOAD_MS) } as const;
  const headers = isPage ? { accept: "text/html" } : undefined;
  const response = await fetch(url, { ...options, headers, redirect: isPage ? "manual" : "follow" }).catch((error) => {
    // Another origin may just not allow it.
    if (isRequired || url.startsWith(`${location.origin}/`)) throw new Error(`cannot fetch ${url}: ${error.message}`);
  });
  if (!response) return undefined;
  const problem = problemOf(response, isPage, isRequired);
  if (problem && (isRequired || response.status >= 500)) throw new Error(`${url} ${problem}`);
  return problem ? undefined : response;
}

function problemOf(response: Response, isPage: boolean, isRequired: boolean): string | undefined {
  if (!response.ok) return `answers a request without cookies with ${response.status || "a redirect"}`;
  if (!isShareable(response)) return "may not be stored, by its Cache-Control";
  // A server that answers every path with its home page does so for a file that a deploy has removed.
  if (isHtml(response) !== isPage) return isPage ? "is not HTML" : "is a page, not a file";
  return isRequired || STATIC.test(response.headers.get("content-type") ?? "") ? undefined : "is not a static file";
}
