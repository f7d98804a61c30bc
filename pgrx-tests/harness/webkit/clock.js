/** Runs in a page. From then on, `driven.fastForward(ms)` moves the time and brings each timer that much nearer. */
export function installClock() {
  const { setTimeout, clearTimeout } = globalThis;
  const [{ now }, timers] = [Date, new Map()];
  let skipped = 0;
  Date.now = () => now() + skipped;

  function arm(id, timer) {
    const fire = () => timers.delete(id) && timer.run();
    timers.set(id, timer);
    setTimeout(fire, timer.due - Date.now());
  }

  globalThis.setTimeout = (run, ms = 0) => {
    const id = setTimeout(() => {});
    arm(id, { run, due: Date.now() + ms });
    return id;
  };
  globalThis.clearTimeout = (id) => timers.delete(id) || clearTimeout(id);
  driven.fastForward = (ms) => {
    skipped += ms;
    for (const [id, timer] of timers) arm(id, timer);
  };
}
