// One bar for each day. Over a long history, a bar stands for several.

import { h, svg } from "./dom.js";
import { DATES, dateOf, dayOf, number, short, t } from "./words.js";

const MOST_BARS = 120;
const FEWEST_BARS = 7;
const DAY_MS = 86_400_000;

const daysBetween = (first, last) => Math.round((dateOf(last) - dateOf(first)) / DAY_MS);

function later(day, days) {
  const date = dateOf(day);
  date.setDate(date.getDate() + days);
  return dayOf(date);
}

/** Chart one `measure` of each day's totals, from the day `first` until today, or else over all the days. */
export function dayChart(totals, { measure, label, first }) {
  const days = [...totals.keys()].sort();
  const last = [days.at(-1), (first || !days.length) && dayOf(new Date())].filter(Boolean).sort().at(-1);
  const length = Math.max(FEWEST_BARS, daysBetween(first ?? days[0] ?? last, last) + 1);
  const start = later(last, 1 - length);
  const width = Math.ceil(length / MOST_BARS);
  const values = Array(Math.ceil(length / width)).fill(0);
  for (const [day, its] of totals) values[Math.floor(daysBetween(start, day) / width)] += its[measure];
  const peak = Math.max(1, ...values);
  const name = (day) => DATES.dayAndYear.format(dateOf(day));
  const bar = (value, at) =>
    svg(
      "g",
      {},
      svg("title", {}, `${name(later(start, at * width))}: ${number(value)}`),
      svg("rect.column", { x: at, width: 1, height: 1 }),
      svg("rect.bar", { x: at + 0.12, y: 1 - value / peak, width: 0.76, height: value / peak }),
    );
  const title = width === 1 ? t`${label} by day` : t`${label}, ${width} days to a bar`;
  return h(
    "figure.days",
    {},
    h("h2", {}, title, h("span", {}, t`at most ${short(Math.max(...values))}`)),
    svg(
      "svg",
      { viewBox: `0 0 ${values.length} 1`, preserveAspectRatio: "none", "aria-hidden": "true" },
      values.map(bar),
    ),
    h("p.facts", {}, h("span", {}, name(start)), h("span", {}, name(last))),
  );
}
