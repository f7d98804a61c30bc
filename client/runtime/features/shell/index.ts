// The page's side of the offline shell: it starts the worker, and tells it which files the page is made of.

import type { Answer, Report, Wanted } from "./report.js";

export interface ShellOptions {
  /** The worker's URL. The default is the generated `service-worker.js`. */
  readonly worker?: string | URL;
  /** The pages that the worker answers for. The default is `/`. */
  readonly scope?: string;
  /** A page to store in place of this one, and to open offline at any address in the scope that has none stored. */
  readonly fallback?: string;
  /** Files that the page may load later, and must have offline. */
  readonly files?: readonly string[];
}

/** What the page's own code requests is data, or may be. */
const LOADERS = ["script", "link", "css", "img", "other"];
/** Files that load together are stored together. */
const SETTLE_MS = 200;

/**
 * Stores this page with its scripts, styles, fonts and images, so that it opens without a network. Call it at every
 * load. Resolves with the URLs that are stored, and goes on to store what the page loads later.
 */
export async function installShell(options: ShellOptions = {}): Promise<readonly string[]> {
  if (!navigator.serviceWorker) throw new Error("installShell: service workers need HTTPS or localhost");
  const resolved = (url: string) => new URL(url, location.href).href;
  const files: Wanted[] = (options.files ?? []).map((url) => ({ url: resolved(url), isRequired: true }));
  const fallback = options.fallback && resolved(options.fallback);
  const address = performance.getEntriesByType("navigation")[0]?.name ?? location.href;
  // The browser remembers only so many files.
  const isWhole = performance.getEntriesByType("resource").length < 250;
  const note = (entries: PerformanceEntryList) =>
    files.push(...(entries as PerformanceResourceTiming[]).flatMap(wanted));
  const store = (): Promise<readonly string[]> => ask(registration, { address, fallback, files, isWhole });

  let hasStored = false;
  let timer: ReturnType<typeof setTimeout> | undefined;
  note(performance.getEntriesByType("resource"));
  new PerformanceObserver((list) => {
    if (files.length === note(list.getEntries()) || !hasStored) return;
    clearTimeout(timer);
    // If this fails, the shell that is stored stays whole.
    timer = setTimeout(() => store().catch(() => {}), SETTLE_MS);
  }).observe({ type: "resource" });

  const registration = await register(options);
  if (document.readyState !== "complete") await new Promise((resolve) => addEventListener("load", resolve));
  hasStored = true;
  return store();
}

/** Stops the worker that answers for this page, and deletes what it has stored. */
export async function removeShell(): Promise<void> {
  const registration = await navigator.serviceWorker?.getRegistration();
  if (!registration) return;
  await registration.unregister();
  const names = await caches.keys();
  const own = names.filter((name) => name.startsWith("ship-shell ") && name.endsWith(` ${registration.scope}`));
  await Promise.all(own.map((name) => caches.delete(name)));
}

function wanted({ name: url, initiatorType, responseStatus }: PerformanceResourceTiming): Wanted[] {
  if (!LOADERS.includes(initiatorType) || !url.startsWith("http") || responseStatus >= 400) return [];
  const isLocal = url.startsWith(`${location.origin}/`);
  // An image's query may be a signature, and one from elsewhere may count who asks for it.
  if (initiatorType === "img" && (!isLocal || url.includes("?"))) return [];
  return [{ url, isRequired: isLocal && initiatorType === "script" && responseStatus !== 0 }];
}

async function register({
  worker = new URL("../../../service-worker.js", import.meta.url),
  scope = "/",
}: ShellOptions) {
  try {
    return await navigator.serviceWorker.register(worker, { scope, type: "module", updateViaCache: "none" });
  } catch (cause) {
    if ((cause as Error).name !== "SecurityError") throw cause;
    const remedy = `serve it with the header "Service-Worker-Allowed: ${scope}", or import it from a file in ${scope}`;
    throw new Error(`installShell: ${worker} may not answer for ${scope}: ${remedy} and pass that as worker`, {
      cause,
    });
  }
}

async function ask(registration: ServiceWorkerRegistration, report: Report): Promise<readonly string[]> {
  const worker = registration.installing ?? registration.waiting ?? (registration.active as ServiceWorker);
  while (worker.state !== "activated" && worker.state !== "redundant") {
    await new Promise((resolve) => worker.addEventListener("statechange", resolve, { once: true }));
  }
  if (!registration.active) throw new Error("installShell: the worker did not start");
  const { port1, port2 } = new MessageChannel();
  registration.active.postMessage({ shipShell: report }, [port2]);
  const answer = await new Promise<Answer>((resolve) => {
    port1.onmessage = ({ data }) => resolve(data);
  });
  port1.close();
  if ("problem" in answer) throw new Error(`installShell: ${answer.problem}`);
  return answer.stored;
}
