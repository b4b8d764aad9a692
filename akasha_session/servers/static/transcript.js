// A session's turns. A few are loaded around the one asked for, and more as the reader nears either end.

import { call } from "./api.js";
import { arrange, failure, h, loading, notice } from "./dom.js";
import { Turn } from "./turn.js";
import { t } from "./words.js";

const READING_LINE_PX = 48; // the turn that crosses this line is the one being read
const PAST_THE_LAST_TURN = 1e14;

export class Transcript {
  #list = h("div.turns", {}, loading());
  #edges = { earlier: h("div.edge"), later: h("div.edge") };
  #next = {}; // for each edge, the turn just beyond it
  #turns = new Map(); // in order
  #loops = [];
  #target = null;
  #loading = new AbortController();
  #visits = 0;
  #nearEdge;

  /** `onPage` gets each reply of the server, and `onRead` the number of the turn scrolled to. */
  constructor(owner, { onPage, onRead }) {
    this.owner = owner;
    this.onPage = onPage;
    const attributes = { tabindex: 0, "aria-label": t`Transcript`, onscroll: () => onRead(this.reading()) };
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

  /** Go to a turn, or to the `match` in its segment of this `kind` at `seq`. Without a turn, go to the start. */
  async show(where) {
    const { turn, seq = null, kind, match = {} } = where;
    const visit = ++this.#visits;
    if (!this.#turns.has(turn) && !(await this.#open(turn, () => this.show(where)))) return;
    const shown = this.#turns.get(turn);
    this.#target?.dim();
    // Reasoning shares its seq with the reply that follows it, and a call stands at its result's.
    this.#target = shown?.segments.find(
      ({ row }) => seq !== null && row.seq >= seq && row.segment === (kind ?? row.segment),
    );
    const section = shown?.element ?? this.#list.firstChild;
    const spot = (await this.#target?.spotlight(match)) ?? section;
    if (visit !== this.#visits) return;
    const context = Math.min(this.#offset(spot) - this.#offset(section), this.element.clientHeight / 2);
    this.element.scrollTop += this.#offset(spot) - context;
  }

  /** Go to the end of the last turn. */
  async showEnd() {
    const visit = ++this.#visits;
    if (this.#next.later !== null && !(await this.#open(PAST_THE_LAST_TURN, () => this.showEnd()))) return;
    if (visit !== this.#visits) return;
    this.element.scrollTop += Math.max(this.#offset(this.#list.lastChild), this.#belowView());
  }

  /** Load the turns again. A reader who is at the end stays there. */
  async refresh() {
    const { signal } = this.#loading;
    const numbers = [...this.#turns.keys()];
    const turns = [];
    let page = { later: numbers[0] };
    do {
      page = await this.#fetch({ from: page.later, limit: 100 }, signal);
      turns.push(...page.turns);
    } while (page.later !== null && page.later <= numbers.at(-1));
    const follows = this.#next.later === null && this.#belowView() <= READING_LINE_PX && !this.showsTarget();
    this.#take({ ...page, turns }, ["later"]);
    if (follows) this.element.scrollTop += Math.max(0, this.#belowView());
  }

  redraw() {
    this.#keepingPlace(() => {
      for (const turn of this.#turns.values()) for (const segment of turn.segments) segment.redraw();
    });
  }

  reading() {
    const turns = [...this.#turns.values()];
    const passed = turns.findLast(({ element }) => this.#offset(element) <= READING_LINE_PX);
    return (passed ?? turns[0])?.number ?? null;
  }

  /** Give the segment being read: the target of a link while that is in view. */
  readingRow() {
    const segments = this.#turns.get(this.reading())?.segments ?? [];
    const passed = segments.findLast(({ element }) => this.#offset(element) <= READING_LINE_PX);
    return (this.showsTarget() ? this.#target : (passed ?? segments[0]))?.row ?? null;
  }

  showsTarget() {
    const box = this.#target?.element.getBoundingClientRect();
    const view = this.element.getBoundingClientRect();
    return Boolean(box && box.bottom > view.top && box.top < view.bottom);
  }

  flagLoops(loops = this.#loops) {
    this.#loops = loops;
    for (const loop of loops) {
      const fitting = this.#turns.get(loop.turn)?.segments.filter(({ row }) => row.segment === loop.segment);
      (fitting?.find(({ row }) => row.seq >= loop.seq) ?? fitting?.at(-1))?.flagLoop(loop);
    }
  }

  #offset(spot) {
    return spot.getBoundingClientRect().top - this.element.getBoundingClientRect().top;
  }

  /** Measure how much of the turns lies below what is in view. */
  #belowView() {
    return this.#offset(this.#edges.later) - this.element.clientHeight;
  }

  #keepingPlace(change) {
    const read = this.#turns.get(this.reading())?.element;
    const before = read && this.#offset(read);
    change();
    if (read) this.element.scrollTop += this.#offset(read) - before;
  }

  async #fetch(range, signal) {
    const page = await call("transcript", { ...this.owner, ...range }, { signal });
    this.onPage(page);
    return page;
  }

  async #open(turn, retry) {
    this.close();
    const { signal } = (this.#loading = new AbortController());
    this.#turns.clear();
    this.#next = {};
    this.#list.replaceChildren(loading());
    for (const edge of Object.values(this.#edges)) edge.replaceChildren();
    try {
      this.#take(await this.#fetch({ from: turn }, signal), ["earlier", "later"]);
      return true;
    } catch (error) {
      if (!signal.aborted) this.#list.replaceChildren(failure(error, retry));
      return false;
    }
  }

  async #extend(side) {
    const { signal } = this.#loading;
    const turn = this.#next[side];
    this.#nearEdge.unobserve(this.#edges[side]);
    if (turn === null) return;
    try {
      this.#take(await this.#fetch({ [side === "later" ? "from" : "to"]: turn }, signal), [side]);
    } catch (error) {
      if (!signal.aborted) this.#edges[side].replaceChildren(failure(error, () => this.#extend(side)));
    }
  }

  /** Show a page's turns among the others, and watch the `sides` beyond which it says what comes. */
  #take(page, sides) {
    this.#keepingPlace(() => {
      for (const each of page.turns) {
        if (!this.#turns.has(each.turn)) this.#turns.set(each.turn, new Turn(this.owner, each.turn));
        this.#turns.get(each.turn).update(each, page.session.fork);
      }
      this.#turns = new Map([...this.#turns].sort(([a], [b]) => a - b));
      const sections = [...this.#turns.values()].map(({ element }) => element);
      arrange(this.#list, sections.length ? sections : notice(t`This session has no turns yet`));
      this.flagLoops();
      for (const side of sides) {
        const edge = this.#edges[side];
        this.#next[side] = page[side];
        this.#nearEdge.unobserve(edge);
        edge.replaceChildren(page[side] === null ? "" : t`Loading…`);
        if (page[side] !== null) this.#nearEdge.observe(edge);
      }
    });
  }
}
