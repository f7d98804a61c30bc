import { digestOf, type Shell } from "./store.js";

const DOWNLOAD_MS = 120_000;
/** Anything else that a page loads, such as JSON, is stored only if it is required. */
const STATIC = /^(font|image)\/|^text\/css|javascript|font|manifest\+json/i;

/** Asks as a stranger would, with no cookie, so that the answer cannot be one user's. */
export async function download(url: string, isPage: boolean, isRequired: boolean): Promise<Response | undefined> {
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

/** Whether the server has other code under any of the names in `shell`. */
export async function isReplaced({ page, files }: Shell): Promise<boolean> {
  const answers = Object.entries(files).map(async ([url, digest]) => {
    const response = url === page ? undefined : await download(url, false, false);
    return response && isCode(url, response) && (await digestOf(response)) !== digest;
  });
  return (await Promise.all(answers)).some(Boolean);
}

/** The files that a deploy changes together. A page or an image may differ by who asks, and another site at any time. */
export function isCode(url: string, response: Response): boolean {
  return (
    url.startsWith(`${location.origin}/`) && /javascript|css|json/i.test(response.headers.get("content-type") ?? "")
  );
}

export function isHtml({ headers }: Response): boolean {
  return /^text\/html\b/i.test(headers.get("content-type") ?? "");
}

/** Whether the server lets this be kept for whoever uses the browser next. */
export function isShareable({ headers }: Response): boolean {
  return !/\b(private|no-store)\b/i.test(headers.get("cache-control") ?? "");
}

function problemOf(response: Response, isPage: boolean, isRequired: boolean): string | undefined {
  if (!response.ok) return `answers a request without cookies with ${response.status || "a redirect"}`;
  if (!isShareable(response)) return "may not be stored, by its Cache-Control";
  // A server that answers every path with its home page does so for a file that a deploy has removed.
  if (isHtml(response) !== isPage) return isPage ? "is not HTML" : "is a page, not a file";
  return isRequired || STATIC.test(response.headers.get("content-type") ?? "") ? undefined : "is not a static file";
}
