// Build elements and word figures. Strings only ever become text nodes, so a log cannot write markup.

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

export const notice = (title, ...details) => h("div.notice", {}, h("strong", {}, title), details);

export function failure(error, retry) {
  const again = retry && h("button", { type: "button", onclick: retry }, "Try again");
  return h(
    "div.notice.failure",
    { role: "alert" },
    h("strong", {}, error.title ?? "Something went wrong"),
    h("p", {}, error.message),
    again,
  );
}

/** Wrap each [start, end] of a text in a mark. The server counts code points, not UTF-16 units. */
export function highlighted(text, spans) {
  const points = [...text];
  let done = 0;
  const parts = spans.map(([start, end]) => {
    const before = points.slice(done, start).join("");
    done = end;
    return [before, h("mark", {}, points.slice(start, end).join(""))];
  });
  return [parts, points.slice(done).join("")];
}

/** Mark these words wherever they stand in an element's text. */
export function markWords(element, words) {
  if (!words.length) return;
  const escaped = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const pattern = new RegExp(`(${escaped.sort((a, b) => b.length - a.length).join("|")})`, "i");
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  for (const node of nodes) {
    const parts = node.data.split(pattern).map((part, at) => (at % 2 ? h("mark", {}, part) : part));
    if (parts.length > 1) node.replaceWith(h("span", {}, parts));
  }
}

export const KIND_NAMES = {
  intent: "Prompt",
  conclusion: "Reply",
  action: "Tool call",
  process: "Reasoning",
  summary: "Summary",
};

export const number = (value) => value.toLocaleString("en");
export const short = (value) => value.toLocaleString("en", { notation: "compact" });
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const folderName = (path) => path.split(/[\\/]/).findLast(Boolean) ?? path;

const DAY = { month: "short", day: "numeric" };
const THIS_YEAR = new Intl.DateTimeFormat("en", {
  ...DAY,
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});
const OTHER_YEAR = new Intl.DateTimeFormat("en", { ...DAY, year: "numeric" });
const IN_FULL = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" });

/** Show a moment in local time, or nothing if the log gave none. */
export function moment(milliseconds, { full = false } = {}) {
  const date = new Date(milliseconds);
  if (!milliseconds || Number.isNaN(date.getTime())) return null;
  const brief = date.getFullYear() === new Date().getFullYear() ? THIS_YEAR : OTHER_YEAR;
  return h("time", { datetime: date.toISOString() }, (full ? IN_FULL : brief).format(date));
}
