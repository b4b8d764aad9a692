// A session's turns. A few are loaded around the one asked for, and more as the reader nears either end.

import { call } from "./api.js";
import { failure, h, moment, notice } from "./dom.js";
import { anchor, turnLink } from "./place.js";
import { Segment } from "./segment.js";

const READING_LINE_PX = 48; // the turn that crosses this line is the one being read
const FOLD_HELP = "The model no longer sees what the dotted line marks.";

const foldLabel = (rows) =>
  rows.some((row) => row.on_surface && row.segment !== "summary") ? "partly folded" : "folded by compaction";

export class Transcript {
  #list = h("div.turns");
  #edges = { earlier: h("div.edge"), later: h("div.edge") };
  #next = {}; // for each edge, the turn just beyond it
  #turns = new Map();
  #segments = [];
  #loops = [];
  #target = null;
  #loading = new AbortController();
  #visits = 0;
  #nearEdge;

  /** `onPage` gets each reply of the server, and `onRead` the number of the turn scrolled to. */
  constructor(owner, { onPage, onRead }) {
    this.owner = owner;
    this.onPage = onPage;
    const attributes = { tabindex: 0, "aria-label": "Transcript", onscroll: () => onRead(this.reading()) };
    this.element = h("section.transcript", attributes, this.#edges.earlier, this.#list, this.#edges.later);
    const extend = (entries) => {
      for (const { isIntersecting, target } of entries) {
        if (isIntersecting) this.#extend(target === this.#edges.earlier ? "earlier" : "later");
      }
    };
    this.#nearEdge = new IntersectionObserver(extend, { root: this.element, rootMargin: "600px 0px" });
  }

  close() {
    this.#loading.abort();
    this.#nearEdge.disconnect();
  }

  /** Go to a turn, or to its segment of this `kind` at `seq`. Without a turn, go to the start. */
  async show({ turn, seq = null, kind, words = [] }) {
    const visit = ++this.#visits;
    if (!this.#turns.has(turn) && !(await this.#open(turn))) return;
    this.#target?.dim();
    // Reasoning shares its seq with the reply that follows it, and a call stands at its result's.
    this.#target = this.#segments.find(
      ({ row }) =>
        seq !== null && row.turn === turn && row.seq >= seq && row.segment === (kind ?? row.segment),
    );
    await this.#target?.spotlight(words);
    if (visit !== this.#visits) return;
    const section = this.#turns.get(turn) ?? this.#list.firstChild;
    const spot = this.#target?.element.querySelector("mark") ?? this.#target?.element ?? section;
    const context = Math.min(this.#offset(spot) - this.#offset(section), this.element.clientHeight / 2);
    this.element.scrollTop += this.#offset(spot) - context;
  }

  reading() {
    const passed = [...this.#list.querySelectorAll(".turn")].findLast(
      (turn) => this.#offset(turn) <= READING_LINE_PX,
    );
    const section = passed ?? this.#list.querySelector(".turn");
    return section && Number(section.dataset.turn);
  }

  showsTarget() {
    const box = this.#target?.element.getBoundingClientRect();
    const view = this.element.getBoundingClientRect();
    return Boolean(box && box.bottom > view.top && box.top < view.bottom);
  }

  flagLoops(loops = this.#loops) {
    this.#loops = loops;
    for (const loop of loops.filter(({ turn }) => this.#turns.has(turn))) {
      const fitting = this.#segments.filter(
        ({ row }) => row.turn === loop.turn && row.segment === loop.segment,
      );
      (fitting.find(({ row }) => row.seq >= loop.seq) ?? fitting.at(-1))?.flagLoop(loop);
    }
  }

  #offset(element) {
    return element.getBoundingClientRect().top - this.element.getBoundingClientRect().top;
  }

  async #open(turn) {
    this.close();
    const { signal } = (this.#loading = new AbortController());
    this.#turns.clear();
    this.#segments = [];
    try {
      const page = await call("transcript", { ...this.owner, from: turn }, { signal });
      this.onPage(page);
      this.#next = { earlier: page.earlier, later: page.later };
      for (const side in this.#edges) this.#watch(side);
      const sections = this.#sections(page);
      this.#list.replaceChildren(...(sections.length ? sections : [notice("This session has no turns yet")]));
      return true;
    } catch (error) {
      if (signal.aborted) return false;
      for (const edge of Object.values(this.#edges)) edge.replaceChildren();
      this.#list.replaceChildren(failure(error, () => this.show({ turn })));
      return false;
    }
  }

  #watch(side) {
    const edge = this.#edges[side];
    edge.replaceChildren(this.#next[side] === null ? "" : "Loading…");
    if (this.#next[side] !== null) this.#nearEdge.observe(edge);
  }

  async #extend(side) {
    const { signal } = this.#loading;
    const turn = this.#next[side];
    this.#nearEdge.unobserve(this.#edges[side]);
    if (turn === null) return;
    try {
      const page = await call(
        "transcript",
        { ...this.owner, [side === "later" ? "from" : "to"]: turn },
        { signal },
      );
      const first = this.#list.firstChild;
      const before = this.#offset(first);
      this.#next[side] = page[side];
      this.#list[side === "later" ? "append" : "prepend"](...this.#sections(page));
      this.#watch(side);
      this.element.scrollTop += this.#offset(first) - before;
    } catch (error) {
      if (!signal.aborted) this.#edges[side].replaceChildren(failure(error, () => this.#extend(side)));
    }
  }

  #sections({ turns }) {
    const sections = turns.filter(({ turn }) => !this.#turns.has(turn)).map((turn) => this.#section(turn));
    this.flagLoops();
    return sections;
  }

  #section({ turn, time, ended, rows }) {
    const segments = rows.map((row) => new Segment(this.owner, row));
    const head = h(
      "h2",
      {},
      h(
        "a",
        anchor(() => turnLink(turn)),
        turn ? `Turn ${turn}` : "Before the first turn",
      ),
      rows.some((row) => !row.on_surface) && h("span.badge.fold", { title: FOLD_HELP }, foldLabel(rows)),
      ended && ended !== "completed" && h("span.badge.bad", {}, ended),
      moment(time, { full: true }),
    );
    const section = h("article.turn", { "data-turn": turn }, head);
    let fold = null;
    for (const segment of segments) {
      if (segment.row.on_surface) fold = null;
      else if (!fold) section.append((fold = h("div.folded", { role: "group", "aria-label": "Folded" })));
      (fold ?? section).append(segment.element);
      this.#segments.push(segment);
    }
    this.#turns.set(turn, section);
    return section;
  }
}
