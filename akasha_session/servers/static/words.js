// All that the page says, in the reader's language. The English text is the key to its translation.

import { CHINESE } from "./chinese.js";
import { kept } from "./storage.js";

const choice = kept("akasha-language");

export const language = /^zh/.test(choice.get() ?? navigator.language) ? "zh-CN" : "en";

export function switchLanguage() {
  choice.set(language === "en" ? "zh" : "en");
  location.reload();
}

export const translate = (text) => (language !== "en" && CHINESE.get(text)) || text;

/** Translate a template, whose values are {0}, {1} and so on in the key. */
export function t(parts, ...values) {
  const key = parts.reduce((text, part, at) => `${text}{${at - 1}}${part}`);
  return translate(key).replace(/\{(\d)\}/g, (_, at) => values[at]);
}

/** Translate what index.html says. */
export function translatePage() {
  document.documentElement.lang = language;
  for (const element of document.body.querySelectorAll("*")) {
    for (const node of [...element.attributes, ...element.childNodes]) {
      const isRead = ["#text", "title", "placeholder", "aria-label"].includes(node.nodeName);
      if (isRead) node.nodeValue = node.nodeValue.replace(/\S.*\S/, translate);
    }
  }
}

export const number = (value) => value.toLocaleString(language);
export const short = (value) =>
  value.toLocaleString(language, { notation: "compact", maximumSignificantDigits: 3 });

export function count(value, noun, format = number) {
  const isSingular = value === 1 && language === "en";
  return translate(`{0} ${noun}${isSingular ? "" : "s"}`).replace("{0}", format(value));
}

export const folderName = (path) => path.split(/[\\/]/).findLast(Boolean) ?? path;

/** Make a function that names each of these paths by as few of its last folders as tell it from the others. */
export function projectNames(paths) {
  const namesakes = Map.groupBy(new Set(paths), folderName);
  const end = (path, length) => path.split("/").slice(-length).join("/");
  return function name(path, length = 1) {
    const isAlike = (other) => other !== path && end(other, length) === end(path, length);
    return namesakes.get(folderName(path))?.some(isAlike) ? name(path, length + 1) : end(path, length) || path;
  };
}

const HOST_NAMES = new Map([
  ["dsh", "DSH"],
  ["claude-code", "Claude Code"],
  ["codex", "Codex"],
  ["journal", t`Python apps`],
]);

export const hostName = (source) => HOST_NAMES.get(source) ?? source;

/** Read and write a day as the server does, such as 2026-03-05. */
export const dateOf = (day) => new Date(`${day}T00:00`);
export const dayOf = (date) => new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);

const DAY = { month: "short", day: "numeric" };
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
export const DATES = {
  day: new Intl.DateTimeFormat(language, DAY),
  dayAndYear: new Intl.DateTimeFormat(language, { ...DAY, year: "numeric" }),
  dayAndTime: new Intl.DateTimeFormat(language, { ...DAY, ...CLOCK }),
  full: new Intl.DateTimeFormat(language, { ...DAY, year: "numeric", ...CLOCK }),
};

export const KIND_NAMES = {
  intent: t`Prompt`,
  conclusion: t`Reply`,
  action: t`Tool call`,
  process: t`Reasoning`,
  summary: t`Summary`,
};

const LOOP_NAMES = {
  exact: t`Repeats itself`,
  variant: t`Repeats with variations`,
  punct: t`Runaway punctuation`,
  tool: t`Tool calls cycle`,
};

export const loopName = ({ type }) => LOOP_NAMES[type] ?? type;
export const loopCost = ({ steps, tokens }) => `${count(steps, "step")} · ${count(tokens, "token", short)}`;
