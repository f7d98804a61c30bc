// A press may take its control away, and put another under the pointer. The rest of a double click is not meant for that.

/** Safari does not count the taps of a finger, so those that are this close in time and place are one gesture. */
const [TAP_MS, TAP_PX] = [350, 24];

let latest: { readonly click: MouseEvent; readonly control: Element } | undefined;

/** From this click on `control` until its gesture ends, clicks on anything else in the page are dropped. */
export function ownGesture(click: MouseEvent, control: Element): void {
  // A key makes a click that has no count.
  latest = click.detail ? { click, control } : undefined;
  addEventListener("click", dropStray, true);
}

function dropStray(click: MouseEvent): void {
  if (!latest || !continues(click, latest.click)) latest = undefined;
  else if (![latest.control, ...labelsOf(latest.control)].some((own) => click.composedPath().includes(own))) {
    click.preventDefault();
    click.stopImmediatePropagation();
  }
}

function continues({ detail, timeStamp, clientX, clientY }: MouseEvent, first: MouseEvent): boolean {
  const isNear = Math.hypot(clientX - first.clientX, clientY - first.clientY) < TAP_PX;
  const isTap = detail > 0 && timeStamp - first.timeStamp < TAP_MS && matchMedia("(pointer: coarse)").matches;
  return isNear && (detail > 1 || isTap);
}

function labelsOf(control: Element): Element[] {
  return Array.from((control as HTMLInputElement).labels ?? []);
}
