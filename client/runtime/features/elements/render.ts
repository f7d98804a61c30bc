import { arrange, standIns } from "./arrange.js";
import { isTextField, showText } from "./draft.js";
import { type Html, html } from "./html.js";

/**
 * Makes the contents of `parent` equal `markup`, touching only what differs, so focus, selection and drafts last.
 * Siblings are matched by tag, `data-key`, `id`, `name` and `type`, and then in order.
 */
export function render(parent: Element, markup: Html): void {
  morphChildren(parent, parse(html`${markup}`));
}

export function parse(markup: Html | string): DocumentFragment {
  const template = document.createElement("template");
  template.innerHTML = String(markup);
  return template.content;
}

/** Makes `element` like `model`, whose nodes it may take. */
export function morph(element: Element, model: Element): void {
  const text = isTextField(model) ? model.defaultValue : undefined;
  const isOurs = (name: string) =>
    (name === "value" && text !== undefined) ||
    (name === "tabindex" && standIns.has(element)) ||
    (name === "open" && element.matches("details, dialog"));
  for (const name of element.getAttributeNames()) {
    if (!model.hasAttribute(name) && !isOurs(name)) element.removeAttribute(name);
  }
  for (const { name, value } of Array.from(model.attributes)) {
    if (element.getAttribute(name) !== value && !isOurs(name)) element.setAttribute(name, value);
  }
  if (isTextField(element)) showText(element, text ?? "");
  // A custom element draws its own contents.
  else if (!element.localName.includes("-") || model.firstChild) morphChildren(element, model);
  // Once the user has worked one of these, its attribute no longer decides what it shows.
  if (element instanceof HTMLInputElement) element.checked = element.defaultChecked;
  if (element instanceof HTMLSelectElement) {
    for (const option of Array.from(element.options)) option.selected = option.defaultSelected;
  }
}

function morphChildren(parent: Element, model: Node): void {
  const spare = new Map<string, ChildNode[]>();
  for (let node = parent.lastChild; node; node = node.previousSibling) {
    const kind = kindOf(node);
    if (!spare.get(kind)?.push(node)) spare.set(kind, [node]);
  }
  const children = Array.from(model.childNodes, (wanted) => {
    const node = spare.get(kindOf(wanted))?.pop();
    if (node instanceof Element) morph(node, wanted as Element);
    else if (node && node.nodeValue !== wanted.nodeValue) node.nodeValue = wanted.nodeValue;
    return node ?? wanted;
  });
  arrange(parent, children);
}

function kindOf(node: Node): string {
  if (!(node instanceof Element)) return node.nodeName;
  return [node.nodeName, ...["data-key", "id", "name", "type"].map((name) => node.getAttribute(name))].join();
}
