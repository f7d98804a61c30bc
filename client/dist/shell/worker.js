// The service worker. It answers only for pages and the files that they load, never for `fetch`: so not for the
// protocol, and not for tokens.
import { save } from "./save.js";
import { Shelf } from "./shelf.js";
import { Visits } from "./visits.js";
const FILES = ["script", "style", "font", "image", "manifest", "json"];
const shelf = new Shelf(self.registration.scope, (client) => self.clients.get(client));
const visits = new Visits(shelf);
let saving = Promise.resolve();
// The worker holds nothing of the app's, so a new one may take over from under open tabs.
self.addEventListener("install", (event) => event.waitUntil(self.skipWaiting()));
self.addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));
self.addEventListener("fetch", (event) => {
    const { request } = event;
    if (request.method !== "GET" || !request.url.startsWith("http"))
        return;
    if (request.mode === "navigate")
        event.respondWith(visits.navigate(event.resultingClientId, request));
    else if (FILES.includes(request.destination))
        event.respondWith(visits.load(event.clientId, request));
});
self.addEventListener("message", (event) => {
    const report = event.data?.shipShell;
    if (!report)
        return;
    const client = event.source.id;
    saving = saving
        .then(async () => save(shelf, client, await visits.of(client), report))
        .then(({ files }) => ({ stored: Object.keys(files) }), (error) => ({ problem: error.message }))
        .then((answer) => event.ports[0]?.postMessage(answer));
    event.waitUntil(saving);
});
