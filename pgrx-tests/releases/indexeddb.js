// Runs in a browser: all of an origin's IndexedDB as JSON, and back.

/** Names hold the server's address, whose port differs from run to run. */
const ORIGIN = "ORIGIN";

const answer = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

function encode(value) {
  if (value === undefined) return { $: "undefined" };
  if (typeof value === "bigint") return { $: "BigInt", value: String(value) };
  if (typeof value === "number" && !Number.isFinite(value)) return { $: "Number", value: String(value) };
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(encode);
  if (value.constructor !== Object) return { $: value.constructor.name, value: [...value].map(encode) };
  return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, encode(each)]));
}

function revive(_, json) {
  if (!json?.$) return json;
  if (json.$ === "undefined") return undefined;
  return typeof json.value === "string" ? globalThis[json.$](json.value) : new globalThis[json.$](json.value);
}

export async function save() {
  const databases = [];
  for (const { name, version } of await indexedDB.databases()) {
    const [database, stores] = [await answer(indexedDB.open(name)), {}];
    for (const name of database.objectStoreNames) {
      const store = database.transaction(name).objectStore(name);
      const [keys, values] = await Promise.all([answer(store.getAllKeys()), answer(store.getAll())]);
      stores[name] = keys.map((key, at) => encode([key, values[at]]));
    }
    database.close();
    databases.push({ name: name.replace(location.origin, ORIGIN), version, stores });
  }
  return JSON.stringify(databases);
}

export async function load(json) {
  for (const { name, version, stores } of JSON.parse(json, revive)) {
    const request = indexedDB.open(name.replace(ORIGIN, location.origin), version);
    request.onupgradeneeded = () => {
      for (const [name, records] of Object.entries(stores)) {
        const store = request.result.createObjectStore(name);
        for (const [key, value] of records) store.put(value, key);
      }
    };
    (await answer(request)).close();
  }
}
