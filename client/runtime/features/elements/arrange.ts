/** Makes `wanted` the children of `parent` with the fewest moves. Moving a node blurs it, so the focused one stays. */
export function arrange(parent: Element, wanted: readonly ChildNode[]): void {
  let [from, to] = [0, wanted.length];
  let first = parent.firstChild;
  for (; first && first === wanted[from]; from++) first = first.nextSibling;
  let end: ChildNode | null = null;
  for (let last = parent.lastChild; to > from && last && last === wanted[to - 1]; last = last.previousSibling) {
    end = last;
    to--;
  }
  const places = new Map<ChildNode, number>();
  for (let node = first; node && node !== end; node = node.nextSibling) places.set(node, places.size);
  const middle = wanted.slice(from, to);
  const staying = new Set(middle);
  const active = (parent.getRootNode() as Document | ShadowRoot).activeElement;
  const focused = [...places.keys()].find((node) => active && node.contains(active));

  if (focused && !staying.has(focused)) rescueFocus(parent, wanted[Math.min(from, wanted.length - 1)]);
  for (const node of places.keys()) if (!staying.has(node)) node.remove();
  const still = longestInOrder(middle, places, focused);
  const moving = document.createDocumentFragment();
  for (const node of middle) {
    if (!still.has(node)) moving.append(node);
    else if (moving.firstChild) node.before(moving);
  }
  if (moving.firstChild) parent.insertBefore(moving, end);
}

/** The elements that have a `tabindex` only while they hold the keyboard's place. */
export const standIns = new WeakSet<Element>();

/** The keyboard's place goes to a row or its container, never to a control, which the next key would work. */
function rescueFocus(parent: Element, neighbour: ChildNode | undefined): void {
  const heir = (neighbour instanceof HTMLLIElement && neighbour.isConnected ? neighbour : parent) as HTMLElement;
  if (!heir.hasAttribute("tabindex")) {
    heir.tabIndex = -1;
    standIns.add(heir);
    const resign = () => {
      // The window has lost the focus, and will give it back to this element.
      if (heir.matches(":focus") || document.activeElement === heir) return;
      standIns.delete(heir);
      heir.removeAttribute("tabindex");
      heir.removeEventListener("blur", resign);
    };
    heir.addEventListener("blur", resign);
  }
  heir.focus({ preventScroll: true });
}

/** The most nodes that are in order already, `pinned` among them. */
function longestInOrder(nodes: readonly ChildNode[], places: ReadonlyMap<ChildNode, number>, pinned?: ChildNode) {
  interface Run {
    readonly node: ChildNode;
    readonly place: number;
    readonly before: Run | undefined;
  }
  const pin = pinned ? nodes.indexOf(pinned) : -1;
  const pinPlace = (pinned && places.get(pinned)) ?? 0;
  /** For each length, the run of that length that ends earliest. */
  const runs: Run[] = [];
  for (const [at, node] of nodes.entries()) {
    const place = places.get(node);
    if (place === undefined || (pin >= 0 && at < pin !== place < pinPlace)) continue;
    let [low, high] = [0, runs.length];
    while (low < high) {
      const half = (low + high) >> 1;
      if ((runs[half] as Run).place < place) low = half + 1;
      else high = half;
    }
    runs[low] = { node, place, before: runs[low - 1] };
  }
  const longest = new Set<ChildNode>();
  for (let run = runs.at(-1); run; run = run.before) longest.add(run.node);
  return longest;
}
