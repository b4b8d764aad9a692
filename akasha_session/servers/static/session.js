// One open session. The transcript comes first; the outline, the plot and then the loops follow on their own.

import { call } from "./api.js";
import { count, h, moment, short } from "./dom.js";
import { Outline } from "./outline.js";
import { NO_SESSION, anchor, link, note, place, sessionLink, turnLink } from "./place.js";
import { Plot } from "./plot.js";
import { LOOP_NAMES } from "./segment.js";
import { Transcript } from "./transcript.js";

const LOOPS_LISTED = 50;
const SCROLL_PAUSE_MS = 250;

const integer = (text) => (/^\d+$/.test(text) ? Number(text) : null);

export class SessionView {
  #back = h("a.back", { "aria-label": "All sessions", ...anchor(() => link(NO_SESSION)) }, "←");
  #header = h("header.session-head", {}, this.#back);
  #findings = h("div.findings");
  #plot = new Plot();
  #outline;
  #transcript;
  #loading = new AbortController();
  #noting;
  #revision = null;

  /** `owner` is the session's id and scope. */
  constructor(owner) {
    this.owner = owner;
    this.#outline = new Outline(owner);
    const onRead = (turn) => this.#read(turn);
    this.#transcript = new Transcript(owner, { onPage: ({ session }) => this.#describe(session), onRead });
    const unit = "bold marks per 1,000 characters, over the latest 10 turns";
    const health = h(
      "section.health",
      { "aria-label": "Density" },
      h("header", {}, h("h2", { title: unit }, "Density", h("span", {}, unit)), this.#findings),
      this.#plot.element,
    );
    this.element = h(
      "div.session",
      {},
      this.#header,
      health,
      this.#transcript.element,
      this.#outline.element,
    );
  }

  close() {
    clearTimeout(this.#noting);
    for (const part of [this.#transcript, this.#plot]) part.close();
    this.#loading.abort();
  }

  /** Go to the turn that the address names. */
  async show() {
    const { turn, seq, kind, mark = "" } = place();
    const words = mark.split("\n").filter(Boolean);
    clearTimeout(this.#noting);
    this.#showOutline(false);
    await this.#transcript.show({ turn: integer(turn), seq: integer(seq), kind, words });
    this.#follow(this.#transcript.reading());
  }

  focus() {
    this.#transcript.element.focus();
  }

  get isLoaded() {
    return this.#revision !== null;
  }

  /** Tell whether the session has changed since it was opened. */
  async isStale() {
    const { session } = await call("transcript", { ...this.owner, limit: 0 });
    return session.revision !== this.#revision;
  }

  #follow(turn) {
    this.#plot.follow(turn);
    this.#outline.follow(turn);
  }

  #read(turn) {
    this.#follow(turn);
    clearTimeout(this.#noting);
    const moved = () => turn !== integer(place().turn) && !this.#transcript.showsTarget();
    this.#noting = setTimeout(() => moved() && note(turnLink(turn)), SCROLL_PAUSE_MS);
  }

  #showOutline(open) {
    this.element.classList.toggle("outline-open", open);
    this.#header.querySelector(".outline-toggle")?.setAttribute("aria-expanded", open);
    if (open) this.#outline.reveal();
  }

  #describe(session) {
    if (this.isLoaded) return;
    this.#revision = session.revision;
    const { session_id: id, title, cwd, parent, scope } = session;
    const unreadable = session.parse_fails + session.frame_fails;
    const tokens = session.input_tokens + session.output_tokens;
    const onclick = () => this.#showOutline(!this.element.classList.contains("outline-open"));
    document.title = `${title || id} · Akasha`;
    this.element.classList.add("known");
    this.#header.replaceChildren(
      this.#back,
      h("h1", { dir: "auto", title }, title || id),
      h(
        "button.outline-toggle",
        { type: "button", "aria-controls": "outline", "aria-expanded": "false", onclick },
        "Outline",
      ),
      h(
        "p.facts",
        {},
        cwd && h("span.project", { title: cwd }, cwd),
        h("span", {}, count(session.turn_count, "turn")),
        tokens &&
          h("span", {}, `${short(session.input_tokens)} tokens in, ${short(session.output_tokens)} out`),
        moment(session.last_time_ms, { full: true }),
        h("code", { title: `In scope ${scope}` }, id),
        parent &&
          h(
            "a",
            anchor(() => sessionLink(parent, scope)),
            session.subagent ? "Open its parent" : "Open what it forked from",
          ),
        session.archived && h("span.badge", {}, "archived"),
        unreadable && h("span.badge.bad", {}, `damaged log: ${count(unreadable, "part")} unreadable`),
      ),
    );
    // Let the transcript reach the screen first.
    requestAnimationFrame(() =>
      setTimeout(() => {
        this.#outline.load();
        this.#loadHealth();
      }),
    );
  }

  async #loadHealth() {
    const { signal } = this.#loading;
    try {
      for (const loops of [false, true]) {
        const scan = await call("scan", { ...this.owner, loops }, { signal });
        this.#plot.show(scan);
        this.#transcript.flagLoops(scan.loops);
        this.#findings.replaceChildren(
          h(
            "p",
            {},
            scan.compactions.length &&
              h("span.key.compaction", {}, count(scan.compactions.length, "compaction")),
            loops ? loopLinks(scan.loops) : h("span.key", {}, "Looking for loops…"),
          ),
        );
      }
    } catch (error) {
      const retry = h("button.quiet", { type: "button", onclick: () => this.#loadHealth() }, "Try again");
      this.#findings.replaceChildren(h("p", { role: "alert" }, error.message, retry));
    }
  }
}

function loopLinks(loops) {
  if (!loops.length) return h("span.key", {}, "No loops");
  const firsts = loops.filter((loop, at) => loop.turn !== loops[at - 1]?.turn).slice(0, LOOPS_LISTED);
  const links = firsts.map(({ turn, seq, segment: kind, type, excerpt }) =>
    h(
      "a.badge.bad",
      { title: `${LOOP_NAMES[type]}: ${excerpt}`, ...anchor(() => turnLink(turn, { seq, kind })) },
      `turn ${turn}`,
    ),
  );
  return [h("span.key.loop", {}, count(loops.length, "loop")), h("span.loop-links", {}, links)];
}
