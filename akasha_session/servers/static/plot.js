// Density by turn over the four tiers. Each tier gets a band of the same height, or green would be a sliver.

import { h, svg } from "./dom.js";
import { atLoop, atSummary, go, turnLink } from "./place.js";
import { count, number, t } from "./words.js";

const MARGIN = { left: 34, right: 50, top: 18, bottom: 20 };
const INSET = 10;
const SNAP_PX = 10; // a click this near the mark of a loop or a compaction means that mark
const LABEL_PX = 160;
const DOTS_UP_TO = 60;
const TIER_NAMES = { green: t`green`, yellow: t`yellow`, orange: t`orange`, red: t`red` };

function tickStep(span, room) {
  const rough = Math.max(1, span / Math.max(1, room));
  const magnitude = 10 ** Math.floor(Math.log10(rough));
  return [1, 2, 5, 10].map((factor) => factor * magnitude).find((step) => step >= rough);
}

export class Plot {
  #canvas = svg("svg", { "aria-hidden": "true" });
  #tip = h("div.tip", { hidden: "" });
  #here = svg("path.here");
  #cursor = svg("path.cursor");
  #resizes = new ResizeObserver(() => this.#draw());
  #scan = null;
  #marks = [];
  #reading = null;
  #pointed = null;

  constructor() {
    this.element = h(
      "div.plot",
      {
        role: "slider",
        tabindex: 0,
        "aria-label": t`Density by turn. Arrow keys choose a turn, and Enter goes to it.`,
        onpointermove: (event) => this.#scan && this.#point(this.#targetAt(event).turn),
        onpointerleave: () => this.#point(null),
        onblur: () => this.#point(null),
        onclick: (event) => this.#scan && this.#go(this.#targetAt(event)),
        onkeydown: (event) => this.#key(event),
      },
      this.#canvas,
      this.#tip,
    );
    this.#resizes.observe(this.element);
  }

  close() {
    this.#resizes.disconnect();
  }

  show(scan) {
    this.#scan = scan;
    this.element.ariaValueMin = scan.first_turn;
    this.element.ariaValueMax = scan.last_turn;
    this.#draw();
  }

  /** Move the mark that says which turn is being read. */
  follow(turn) {
    this.#reading = turn;
    if (this.#pointed === null) this.element.ariaValueNow = turn;
    this.#rule(this.#here, turn);
  }

  #x(turn) {
    const { first_turn: first, last_turn: last } = this.#scan;
    const share = last > first ? (Math.max(turn, first) - first) / (last - first) : 0.5;
    return MARGIN.left + INSET + share * (this.width - MARGIN.left - MARGIN.right - 2 * INSET);
  }

  #y(rate) {
    const { edges } = this;
    const band = Math.min(
      edges.findLastIndex((edge) => edge <= rate),
      edges.length - 2,
    );
    const level = (band + (rate - edges[band]) / (edges[band + 1] - edges[band])) / (edges.length - 1);
    return MARGIN.top + (1 - level) * (this.height - MARGIN.top - MARGIN.bottom);
  }

  #go(target) {
    go(turnLink(target.turn, target));
  }

  #targetAt({ clientX, clientY }) {
    const { first_turn: first, last_turn: last } = this.#scan;
    const { left, top } = this.element.getBoundingClientRect();
    const x = clientX - left;
    const distance = (mark) => Math.abs(mark.x - x);
    const [nearest] = this.#marks.toSorted((a, b) => distance(a) - distance(b));
    if (nearest && distance(nearest) <= SNAP_PX && clientY - top <= MARGIN.top) return nearest.target;
    const share = (x - this.#x(first)) / (this.#x(last) - this.#x(first) || Infinity);
    return { turn: this.#clamp(Math.round(first + share * (last - first))) };
  }

  #clamp(turn) {
    return Math.max(this.#scan.first_turn, Math.min(this.#scan.last_turn, turn));
  }

  #key(event) {
    if (!this.#scan || event.altKey || event.metaKey) return;
    const turn = this.#pointed ?? this.#reading ?? this.#scan.first_turn;
    const leap = Math.ceil((this.#scan.last_turn - this.#scan.first_turn) / 10);
    const steps = {
      ArrowLeft: -1,
      ArrowRight: 1,
      PageUp: -leap,
      PageDown: leap,
      Home: -Infinity,
      End: Infinity,
    };
    const mark = this.#marks.find(({ target }) => target.turn === turn);
    if (event.key === "Enter") this.#go(mark?.target ?? { turn });
    else if (event.key in steps) this.#point(this.#clamp(turn + steps[event.key]));
    else return;
    event.preventDefault();
  }

  #point(turn) {
    this.#pointed = turn;
    this.#tip.hidden = turn === null;
    this.#rule(this.#cursor, turn);
    this.element.ariaValueText = null;
    if (turn === null) return;
    const { density, loops, compactions } = this.#scan;
    const point = density.findLast((each) => each.turn <= turn);
    const looped = loops.filter((loop) => loop.turn === turn).length;
    const facts = [
      t`Turn ${turn}`,
      point?.tier
        ? t`${point.rate.toFixed(1)} per 1,000, ${TIER_NAMES[point.tier]}`
        : t`too little text to judge`,
      looped && count(looped, "loop"),
      compactions.includes(turn) && t`compaction`,
    ]
      .filter(Boolean)
      .join(" · ");
    this.#tip.textContent = this.element.ariaValueText = facts;
    this.element.ariaValueNow = turn;
    const width = this.#tip.offsetWidth;
    this.#tip.style.left = `${Math.max(0, Math.min(this.width - width, this.#x(turn) - width / 2))}px`;
  }

  #rule(path, turn) {
    const visible = this.#scan && this.width && turn !== null;
    path.setAttribute("d", visible ? `M${this.#x(turn)} ${MARGIN.top}V${this.height - MARGIN.bottom}` : "");
  }

  #draw() {
    ({ clientWidth: this.width, clientHeight: this.height } = this.element);
    if (!this.#scan || !this.width) return;
    const { thresholds, loops, compactions, summaries } = this.#scan;
    const density = this.#scan.density.filter(({ tier }) => tier);
    const peak = density.reduce((most, { rate }) => Math.max(most, rate), 0);
    this.edges = [0, ...thresholds, Math.max(2 * thresholds.at(-1), 1.05 * peak)];
    const spots = density.map(({ turn, rate, tier }) => ({ x: this.#x(turn), y: this.#y(rate), tier }));
    const line = spots.map(({ x, y }, at) => `${at ? "L" : "M"}${x.toFixed(1)} ${y.toFixed(1)}`).join("");
    const dots = spots.length <= DOTS_UP_TO ? spots : [];
    const summaryOf = (turn) => summaries.find((summary) => summary.turn === turn) ?? { turn };
    const folds = compactions.map((turn) => ({ target: atSummary(summaryOf(turn)), x: this.#x(turn) }));
    const aside = (turn) => (compactions.includes(turn) ? 12 : 0); // a loop comes before its turn's compaction
    const firsts = loops.filter((loop, at) => loop.turn !== loops[at - 1]?.turn);
    const rings = firsts.map((loop) => ({ target: atLoop(loop), x: this.#x(loop.turn) - aside(loop.turn) }));
    const [start, end] = [this.#x(0), spots[0]?.x ?? this.#x(this.#scan.last_turn)];
    const unjudged = { x: (start + end) / 2, y: this.#y(thresholds[0] / 2) + 4 };
    this.#marks = [...rings, ...folds];
    this.#canvas.replaceChildren(
      svg(
        "g",
        {},
        this.#bands(),
        this.#ticks(),
        (!spots.length || end - start > LABEL_PX) &&
          svg("text.unjudged", unjudged, t`too little text to judge`),
        folds.map(({ x }) =>
          svg(
            "g.compaction",
            {},
            svg("path.drop", { d: `M${x} ${MARGIN.top}V${this.#y(0)}` }),
            svg("path", { d: `M${x - 5} 6h10l-5 9z` }),
          ),
        ),
        this.#here,
        this.#cursor,
        svg("path.line", { d: line }),
        dots.map(({ x, y, tier }) => svg(`circle.dot.${tier}`, { cx: x, cy: y, r: 3.5 })),
        rings.map(({ x }) => svg("circle.loop", { cx: x, cy: 10, r: 4 })),
      ),
    );
    this.follow(this.#reading);
  }

  #bands() {
    const right = this.width - MARGIN.right;
    return this.#scan.tiers.map((tier, at) => {
      const [bottom, top] = [this.#y(this.edges[at]), this.#y(this.edges[at + 1])];
      return svg(
        `g.band.${tier}`,
        {},
        svg("rect", {
          x: MARGIN.left,
          y: top + 1,
          width: right - MARGIN.left,
          height: bottom - top - 1,
          rx: 2,
        }),
        svg("text.edge-value", { x: MARGIN.left - 7, y: bottom + 4 }, number(this.edges[at])),
        svg("text.tier", { x: right + 7, y: (top + bottom) / 2 + 4 }, TIER_NAMES[tier]),
      );
    });
  }

  #ticks() {
    const { first_turn: first, last_turn: last } = this.#scan;
    const step = tickStep(last - first, this.width / 90);
    const ticks = [];
    for (let turn = Math.ceil(first / step) * step; turn <= last; turn += step) {
      ticks.push(svg("text.tick", { x: this.#x(turn), y: this.height - 4 }, number(turn)));
    }
    return ticks;
  }
}
