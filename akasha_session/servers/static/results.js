// The list in the left pane. It follows the index without moving under the reader, and survives a reload.

import { call, oneAtATime } from "./api.js";
import { Roving, arrange, badge, failure, h, linkTo, loading, moment, notice, renew } from "./dom.js";
import { highlighted, matchOf } from "./marks.js";
import { anchor, link, place, sessionLink } from "./place.js";
import { outcomeBadge } from "./segment.js";
import { KIND_NAMES, count, folderName, hostName, t, translate } from "./words.js";

const PAGE = 40;
const SCROLL_PAUSE_MS = 150;
const LEFT_OUT = {
  reasoning: t`Also show matches in reasoning`,
  subagents: t`Also show matches in subagents`,
};

const titleOf = (row) => h("span.title", { dir: "auto" }, row.title || row.session_id);

/** For each op: the rows of its reply, where one leads and how it looks, and what to say about them all. */
const LISTS = {
  sessions: {
    rows: (reply) => reply.rows,
    target: () => ({}),
    content: (row) => [
      titleOf(row),
      row.fork?.prompt && h("span.fork", { dir: "auto" }, row.fork.prompt),
      h(
        "span.facts",
        {},
        h("span", {}, hostName(row.source)),
        row.project && h("span.project", { title: row.cwd }, folderName(row.project)),
        h("span", {}, count(row.turn_count, "turn")),
        (row.parent || row.fork) && badge(row.subagent ? t`subagent` : t`fork`),
        row.archived && badge(t`archived`),
        moment(row.last_time_ms),
      ),
    ],
    tally: (reply) => count(reply.total, "session"),
    notes: () => [],
    nothing: (isFiltered) =>
      isFiltered
        ? notice(t`No session fits these filters`)
        : notice(
            t`No sessions yet`,
            linkTo(() => link({ view: "overview" }), t`How to get some`),
          ),
  },
  search: {
    rows: (reply) => reply.hits,
    target: (hit) => ({ turn: hit.turn, seq: hit.seq, kind: hit.segment, ...matchOf(hit) }),
    content: (hit, reply) => [
      titleOf(hit),
      h("span.snippet", { dir: "auto" }, highlighted(hit.snippet, hit.highlights)),
      hit.by_meaning
        ? h("span.lacks", {}, t`Near in meaning`)
        : reply.partial && hit.missing.length && h("span.lacks", {}, t`Lacks: ${hit.missing.join(", ")}`),
      h(
        "span.facts",
        {},
        h("span.project", {}, hit.tool ?? KIND_NAMES[hit.segment]),
        h("span", {}, t`turn ${hit.turn}`),
        outcomeBadge(hit),
        hit.subagent && badge(t`subagent`),
        !hit.on_surface && h("span.badge.fold", {}, t`folded`),
        moment(hit.time),
      ),
    ],
    tally: (reply, shown) => (reply.more ? t`Best ${count(shown, "hit")}` : count(shown, "hit")),
    notes: (reply) => [
      reply.notes.map((note) => h("p", {}, translate(note))),
      reply.lexical_only && h("p", {}, t`Reason: ${reply.lexical_only}`),
      Object.entries(LEFT_OUT).map(
        ([name, offer]) => reply.left_out[name] && linkTo(() => link({ [name]: "true" }), offer),
      ),
    ],
    nothing: (isFiltered) =>
      notice(
        t`No matches`,
        h("p", {}, isFiltered ? t`Try other words, or clear the filters.` : t`Try other words.`),
      ),
  },
  changes: {
    rows: (reply) => reply.rows,
    target: ({ turn, seq }) => ({ turn, seq, kind: "action" }),
    content: (change) => [
      h("span.title", { dir: "auto", title: change.request }, change.request || change.session_id),
      h("code.change", { title: change.path }, change.command || `${change.tool} ${change.path}`),
      h(
        "span.facts",
        {},
        h("span", {}, hostName(change.source)),
        h("span", {}, t`turn ${change.turn}`),
        change.change === "removed" && h("span.badge.bad", {}, t`removed`),
        moment(change.time_ms),
      ),
    ],
    tally: (reply, shown) => (reply.more ? t`Latest ${count(shown, "change")}` : count(shown, "change")),
    notes: () => [
      h("p", {}, t`Changes to ${place().file}, newest first`),
      linkTo(() => link({ file: null }), t`Back to the sessions`),
    ],
    nothing: () => notice(t`No session changed this file`),
  },
};

export class Results {
  #element;
  #tally;
  #notes = h("div.notes");
  #list = h("ul");
  #more = h("button.more", { type: "button", onclick: () => this.#showMore() }, t`Show more`);
  #items = new Map();
  #request = null;
  #wanted = PAGE;
  #scrollTo = null;
  #loading = new AbortController();
  #noting;

  /** Show the list afresh, as far down as it is open. */
  refresh = oneAtATime(() => this.#load());

  constructor(element, tally) {
    this.#element = element;
    this.#tally = tally;
    this.links = new Roving(element, "li > a, .more");
    element.append(loading());
    element.addEventListener("scroll", () => {
      clearTimeout(this.#noting);
      this.#noting = setTimeout(() => this.#notePlace(), SCROLL_PAUSE_MS);
    });
    element.addEventListener("click", () => this.#notePlace(), { capture: true });
    addEventListener("beforeunload", () => this.#notePlace());
  }

  /** Show what an op replies, at the place where the reader left that list if there is one. */
  show(request) {
    this.#markCurrent();
    if (JSON.stringify(request) === JSON.stringify(this.#request)) return;
    const left = history.state?.list === JSON.stringify(request) ? history.state : { wanted: PAGE, top: 0 };
    [this.#request, this.#wanted, this.#scrollTo] = [request, left.wanted, left.top];
    this.#load();
  }

  #notePlace() {
    if (this.#scrollTo !== null) return; // the list on the screen is still the one before
    const list = JSON.stringify(this.#request);
    history.replaceState({ list, wanted: this.#wanted, top: this.#element.scrollTop }, "");
  }

  async #showMore() {
    const shown = this.#items.size;
    this.#wanted = shown + PAGE;
    await this.#load();
    this.#list.children[shown]?.firstChild.focus();
    this.#notePlace();
  }

  async #load() {
    this.#loading.abort();
    const { signal } = (this.#loading = new AbortController());
    const { op, parameters } = this.#request;
    // Always from the top: a row added since would shift every later page.
    const rows = [];
    try {
      let reply;
      do {
        const page = { offset: rows.length, limit: this.#wanted - rows.length };
        reply = await call(op, { ...parameters, ...page }, { signal });
        rows.push(...LISTS[op].rows(reply));
        reply.more ??= rows.length < reply.total;
      } while (reply.more && rows.length < this.#wanted);
      this.#fill(LISTS[op], rows, reply);
    } catch (error) {
      if (signal.aborted) return;
      this.#scrollTo ??= this.#element.scrollTop;
      this.#tally.textContent = "";
      this.#element.replaceChildren(failure(error, () => this.#load()));
    }
  }

  #fill(list, rows, reply) {
    const earlier = this.#items;
    this.#items = new Map();
    for (const row of rows) {
      const target = list.target(row);
      const key = JSON.stringify([row.session_id, row.scope, row.change && row.path, target]);
      const item = earlier.get(key) ?? { row, target, element: listItem(row, target) };
      renew(item.element.firstChild, list.content(row, reply));
      this.#items.set(key, item);
    }
    const nothing = () =>
      reply.complete ? list.nothing(this.#request.isFiltered) : notice(t`Reading the logs…`);
    renew(this.#notes, list.notes(reply));
    arrange(
      this.#list,
      [...this.#items.values()].map(({ element }) => element),
    );
    arrange(this.#element, this.#notes, rows.length ? this.#list : nothing(), reply.more && this.#more);
    if (this.#scrollTo !== null) this.#element.scrollTop = this.#scrollTo;
    this.#scrollTo = null;
    renew(this.#tally, new Text(list.tally(reply, this.#items.size)));
    this.#markCurrent();
  }

  #markCurrent() {
    const { session, scope, seq, kind } = place();
    for (const { row, target, element } of this.#items.values()) {
      const isSession = row.session_id === session && row.scope === (scope ?? row.scope);
      // A hit stays the current one when the reader scrolls on from it.
      const isNamed = seq
        ? String(target.seq) === seq && target.kind === kind
        : element.firstChild.ariaCurrent;
      element.firstChild.ariaCurrent = isSession && (target.seq === undefined || isNamed) ? "true" : null;
    }
    this.links.update();
  }
}

const listItem = (row, target) =>
  h(
    "li",
    {},
    h(
      "a",
      anchor(() => sessionLink(row, target)),
    ),
  );
