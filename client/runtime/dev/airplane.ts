import type { Readable } from "../api/client.js";
import type { Host } from "../host/host.js";

const KEY = "ship-dev airplane";
const PROBLEM = "airplane mode is on";
const listeners = new Set<(isOn: boolean) => void>();

/** The switch that all of an origin's tabs share, and that outlasts them. */
export const airplane: Readable<boolean> & { set(isOn: boolean): void } = {
  // A worker has no such storage, and so no switch.
  get: () => Boolean(globalThis.localStorage?.getItem(KEY)),
  set(isOn) {
    if (isOn) localStorage.setItem(KEY, "on");
    else localStorage.removeItem(KEY);
    tell();
  },
  subscribe(listener) {
    listeners.add(listener);
    listener(airplane.get());
    return () => listeners.delete(listener);
  },
};

addEventListener("storage", ({ key }) => (key === KEY || key === null) && tell());

function tell(): void {
  for (const listener of [...listeners]) if (listeners.has(listener)) listener(airplane.get());
}

/** `host`, with a network that the switch cuts: in the middle of a request too, as a real one is cut. */
export function withAirplane(host: Host): Host {
  return {
    ...host,
    network: {
      post(path, access, body, response) {
        const end = (problem?: string) => {
          cancel();
          response.end(problem);
        };
        const abort = airplane.get()
          ? host.after(0, () => end(PROBLEM))
          : host.network.post(path, access, body, {
              head: (status) => response.head(status),
              text: (chunk) => response.text(chunk),
              end,
            });
        const stop = onSwitch(true, () => end(PROBLEM));
        function cancel(): void {
          stop();
          abort();
        }
        return cancel;
      },
    },
    onOnline(run) {
      const stops = [host.onOnline(run), onSwitch(false, run)];
      return () => {
        for (const stop of stops) stop();
      };
    },
  };
}

function onSwitch(to: boolean, run: () => void): () => void {
  const listener = (isOn: boolean) => isOn === to && run();
  listeners.add(listener);
  return () => listeners.delete(listener);
}
