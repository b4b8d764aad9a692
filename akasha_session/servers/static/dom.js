// Build elements. Strings only ever become text nodes, so a log cannot write markup.

import { NO_SESSION, anchor, link } from "./place.js";
import { DATES, t } from "./words.js";

export const $ = (selector) => document.querySelector(selector);

function build(namespace, description, attributes, children) {
  const [tag, ...classes] = description.split(".");
  const element = document.createElementNS(namespace, tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

/** Make an element from "tag.class.class", attributes and children. Falsy children are skipped. */
export const h = (description, attributes = {}, ...children) =>
  build("http://www.w3.org/1999/xhtml", description, attributes, children);

export const svg = (description, attributes = {}, ...children) =>
  build("http://www.w3.org/2000/svg", description, attributes, children);

/** Make a link to the address that `target` gives when it is followed. */
export const linkTo = (target, ...children) => h("a", anchor(target), children);

/** Make the link that leads back to the list, where the screen is too narrow for both panes. */
export const backLink = () =>
  h("a.back", { "aria-label": t`All sessions`, ...anchor(() => link(NO_SESSION)) }, "←");

export const badge = (text) => h("span.badge", {}, text);
export const notice = (title, ...details) => h("div.notice", {}, h("strong", {}, title), details);
export const loading = () => h("p.loading", {}, t`Loading…`);

/** Make the button that repeats what failed. The page presses it by itself when the server is back. */
export const retryButton = (onclick) => h("button.retry", { type: "button", onclick }, t`Try again`);

export const failure = (error, retry) =>
  h(
    "div.notice.failure",
    { role: "alert" },
    h("strong", {}, error.title ?? t`Something went wrong`),
    h("p", {}, error.message),
    retryButton(retry),
  );

/** Show a moment in local time, or nothing if the log gave none. */
export function moment(milliseconds, { full = false } = {}) {
  const date = new Date(milliseconds);
  if (!milliseconds || Number.isNaN(date.getTime())) return null;
  const brief = date.getFullYear() === new Date().getFullYear() ? DATES.dayAndTime : DATES.dayAndYear;
  return h("time", { datetime: date.toISOString() }, (full ? DATES.full : brief).format(date));
}

/** Make these a parent's children. Those that are in order already stay put, with their focus and selection. */
export function arrange(parent, ...children) {
  const wanted = new Set(children.flat(Infinity).filter(Boolean));
  const focused = document.activeElement;
  for (const child of [...parent.childNodes]) if (!wanted.has(child)) child.remove();
  let next = parent.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
  if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
}

/** Make a parent look as if it had these children, replacing only what differs, so that the reader's place stays. */
export function renew(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement;
  const fresh = children.flat(Infinity).filter(Boolean);
  const kept = fresh.map((child, at) => {
    const own = parent.childNodes[at];
    if (!own?.cloneNode().isEqualNode(child.cloneNode())) return child;
    if (!own.isEqualNode(child)) renew(own, [...child.childNodes]);
    return own;
  });
  arrange(parent, kept);
  if (!focused || focused.isConnected) return;
  [...parent.querySelectorAll("a")].find(({ textContent }) => textContent === focused.textContent)?.focus();
}

/** A list of links that is one stop for Tab, and in which the arrow keys, Home and End move. */
export class Roving {
  #element;
  #selector;

  constructor(element, selector) {
    this.#element = element;
    this.#selector = selector;
    element.addEventListener("focusin", () => this.update());
    element.addEventListener("keydown", (event) => {
      const { items } = this;
      const at = items.indexOf(event.target);
      const to = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: items.length - 1 }[event.key];
      if (at < 0 || !items[to]) return;
      event.preventDefault();
      items[to].focus();
    });
  }

  get items() {
    return [...this.#element.querySelectorAll(this.#selector)].filter((item) => !item.closest("[hidden]"));
  }

  /** The item that Tab leads to. */
  get stop() {
    const { items } = this;
    const firstThat = (state) => items.find((item) => item.matches(state));
    return firstThat(":focus") ?? firstThat("[aria-current]") ?? items[0];
  }

  update() {
    const { stop } = this;
    for (const item of this.items) item.tabIndex = item === stop ? 0 : -1;
  }
}
