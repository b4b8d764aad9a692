// What the right pane shows with no session open: turns, tokens and loops by day, project and host.

import { call, oneAtATime } from "./api.js";
import { dayChart } from "./days.js";
import { backLink, failure, h, loading, moment, notice, renew } from "./dom.js";
import { anchor, atLoop, link, place, sessionLink } from "./place.js";
import {
  DATES,
  count,
  dateOf,
  dayOf,
  hostName,
  loopCost,
  loopName,
  number,
  projectNames,
  short,
  t,
} from "./words.js";

const SPANS = { 7: t`7 days`, 30: t`30 days`, 90: t`90 days`, all: t`All` };
const MEASURES = {
  turns: t`Turns`,
  input_tokens: t`Input tokens`,
  cache_read_tokens: t`Cache reads`,
  cache_write_tokens: t`Cache writes`,
  output_tokens: t`Output tokens`,
  loops: t`Loops`,
  loop_tokens: t`Tokens in loops`,
};
const KEYS = [
  ["/", t`search`],
  ["↑ ↓", t`move through the list`],
  ["o", t`go to the outline`],
  ["Esc", t`step back`],
];
const FIRST_STEPS = [
  [t`To read your Claude Code sessions`, "akasha-session link claude-code"],
  [t`To read your Codex sessions`, "akasha-session link codex"],
  [t`If your DSH home is somewhere else`, "akasha-session serve --home FOLDER"],
  [
    t`To look around a sample first`,
    "akasha-session demo --data-dir demo\nakasha-session serve --data-dir demo",
  ],
];
const LOOPS_LISTED = 100;

export class Overview {
  #body = h("div", {}, backLink(), loading());
  #activity = null;
  #loops = null;
  #loading = new AbortController();

  refresh = oneAtATime(() => this.#load());

  constructor() {
    this.element = h("div.overview", { tabindex: -1 }, this.#body);
  }

  close() {
    this.#loading.abort();
  }

  show() {
    this.#draw();
    this.refresh();
  }

  focus() {
    this.element.focus();
  }

  /** The span that the reader chose; else the last 30 days, unless nothing happened in them. */
  get #span() {
    if (Object.hasOwn(SPANS, place().days)) return place().days;
    return this.#activity.rows.some(({ day }) => day >= firstDay(30)) ? "30" : "all";
  }

  async #load() {
    const { signal } = this.#loading;
    try {
      // Loops are found in the logs themselves, so a long history takes several calls.
      do {
        this.#activity = await call("activity", {}, { signal });
        this.#draw();
        this.#loops = await call("loops", { since: firstDay(this.#span) }, { signal });
        this.#draw();
      } while (this.#loops.unread);
    } catch (error) {
      if (!signal.aborted) renew(this.#body, backLink(), failure(error, this.refresh));
    }
  }

  #draw() {
    if (!this.#activity) return;
    const { sessions, complete, folders } = this.#activity;
    if (sessions) renew(this.#body, this.#figures());
    else renew(this.#body, backLink(), complete ? firstSteps(folders) : notice(t`Reading the logs…`));
  }

  #figures() {
    const { project, source } = place();
    const measure = Object.hasOwn(MEASURES, place().measure) ? place().measure : "turns";
    const first = firstDay(this.#span);
    const isChosen = (row) =>
      row.day >= (first ?? "") &&
      row.project === (project ?? row.project) &&
      row.source === (source ?? row.source);
    const loops = (this.#loops?.rows ?? []).filter(isChosen).sort((a, b) => b.tokens - a.tokens);
    const costs = loops.map((loop) => ({ ...loop, loops: 1, loop_tokens: loop.tokens }));
    const rows = [...this.#activity.rows.filter(isChosen), ...costs];
    const projectName = projectNames(this.#activity.rows.map((row) => row.project));
    const ranked = (field) => [...sumBy(field, rows)].sort(([, a], [, b]) => b[measure] - a[measure]);
    const days = sumBy("day", rows);
    const spans = Object.entries(SPANS).map(([span, label]) =>
      choice({ days: span }, label, span === this.#span),
    );
    return [
      h(
        "header",
        {},
        backLink(),
        h("h1", {}, t`Overview`),
        project && choice({ project: null }, `${projectName(project)} ×`, true),
        source && choice({ source: null }, `${hostName(source)} ×`, true),
        h("p.spans", {}, spans),
      ),
      cards(sum(rows), measure),
      dayChart(days, { measure, label: MEASURES[measure], first }),
      table(t`Project`, ranked("project"), (path) =>
        path ? choice({ project: path }, projectName(path)) : t`No project`,
      ),
      table(t`Host`, ranked("source"), (name) => choice({ source: name }, hostName(name))),
      table(t`Day`, [...days].sort().reverse(), (day) => DATES.dayAndYear.format(dateOf(day))),
      h("h2", {}, t`Loops`, h("span", {}, progress(this.#loops, loops))),
      h("ul.loop-list", {}, loops.slice(0, LOOPS_LISTED).map(loopItem)),
      h(
        "dl.keys",
        {},
        KEYS.map(([key, action]) => [h("dt", {}, h("kbd", {}, key)), h("dd", {}, action)]),
      ),
    ];
  }
}

/** Give the first of the latest few days, or null for all days. */
function firstDay(span) {
  const date = new Date();
  date.setDate(date.getDate() - span + 1);
  return span === "all" ? null : dayOf(date);
}

function sum(rows) {
  const total = (measure) => rows.reduce((soFar, row) => soFar + (row[measure] ?? 0), 0);
  return Object.fromEntries(Object.keys(MEASURES).map((measure) => [measure, total(measure)]));
}

function sumBy(field, rows) {
  const groups = [...Map.groupBy(rows, (row) => row[field])];
  return new Map(groups.map(([key, group]) => [key, sum(group)]));
}

const choice = (changes, label, isCurrent = false) =>
  h("a.choice", { "aria-current": isCurrent, ...anchor(() => link(changes)) }, label);

const figure = (tag, value) => h(tag, { title: number(value) }, short(value));

function cards(totals, chosen) {
  const card = ([measure, label]) =>
    choice({ measure }, [h("span", {}, label), figure("strong", totals[measure])], measure === chosen);
  return h("p.cards", {}, Object.entries(MEASURES).map(card));
}

function table(heading, groups, name) {
  const head = h(
    "tr",
    {},
    [heading, ...Object.values(MEASURES)].map((label) => h("th", { scope: "col" }, label)),
  );
  const row = ([key, totals]) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, name(key)),
      Object.values(totals).map((value) => figure("td", value)),
    );
  return h(
    "div.figures",
    {},
    h("table", { "aria-label": heading }, h("thead", {}, head), h("tbody", {}, groups.map(row))),
  );
}

function progress(reply, loops) {
  if (!reply) return t`Looking for loops…`;
  if (reply.unread) return t`Looking for loops: ${count(reply.unread, "session")} to go…`;
  return loops.length ? t`The costliest come first.` : t`No loops`;
}

const loopItem = (loop) =>
  h(
    "li",
    {},
    h(
      "a",
      anchor(() => sessionLink(loop, atLoop(loop))),
      h("span.title", { dir: "auto" }, loop.title || loop.session_id),
      h(
        "span.facts",
        {},
        h("span", {}, t`turn ${loop.turn}`),
        h("span.badge.bad", {}, loopName(loop)),
        h("span", {}, loopCost(loop)),
        moment(loop.time),
      ),
    ),
  );

function firstSteps(folders) {
  if (!folders)
    return notice(t`No sessions yet`, h("p", {}, t`A session appears here as soon as it begins.`));
  return h(
    "div.first-steps",
    {},
    h("h1", {}, t`No sessions yet`),
    h("p", {}, t`A session appears here as soon as an agent writes its log in one of these folders:`),
    h("pre", {}, folders.join("\n")),
    FIRST_STEPS.map(([purpose, command]) => [h("h2", {}, purpose), h("pre", {}, command)]),
  );
}
