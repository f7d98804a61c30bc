// The service worker. It answers only for pages and the files that they load, never for `fetch`: so not for the
// protocol, and not for tokens.

import type { Answer, Report } from "./report.js";
import { save } from "./save.js";
import { ShellStore } from "./store.js";
import { Visits } from "./visits.js";

// TypeScript's library for workers cannot be used beside the DOM's.
interface WorkerEvent {
  readonly request: Request;
  readonly clientId: string;
  readonly resultingClientId: string;
  readonly data?: { readonly shipShell?: Report };
  readonly source: { readonly id: string };
  readonly ports: readonly MessagePort[];
  waitUntil(work: Promise<unknown>): void;
  respondWith(response: Promise<Response>): void;
}

declare const self: {
  readonly registration: ServiceWorkerRegistration;
  readonly clients: { claim(): Promise<void>; get(id: string): Promise<unknown> };
  skipWaiting(): Promise<void>;
  addEventListener(type: string, listener: (event: WorkerEvent) => void): void;
};

const FILES = ["script", "style", "font", "image", "manifest", "json"];

const store = new ShellStore(self.registration.scope, (client) => self.clients.get(client));
const visits = new Visits(store);
let saving: Promise<unknown> = Promise.resolve();

// The worker holds nothing of the app's, so a new one may take over from under open tabs.
self.addEventListener("install", (event) => event.waitUntil(self.skipWaiting()));
self.addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));

self.addEventListener("fetch", (event) => {
  const { request } = event;
  if (request.method !== "GET" || !request.url.startsWith("http")) return;
  if (request.mode === "navigate") event.respondWith(visits.navigate(event.resultingClientId, request));
  else if (FILES.includes(request.destination)) event.respondWith(visits.load(event.clientId, request));
});

self.addEventListener("message", (event) => {
  const report = event.data?.shipShell;
  if (!report) return;
  const client = event.source.id;
  saving = saving
    .then(async () => save(store, client, await visits.of(client), report))
    .then(
      ({ files }): Answer => ({ stored: Object.keys(files) }),
      (error: Error): Answer => ({ problem: error.message }),
    )
    .then((answer) => event.ports[0]?.postMessage(answer));
  event.waitUntil(saving);
});
