// One open session. The transcript comes first; the outline, the plot and then the loops follow on their own.

import { call, oneAtATime } from "./api.js";
import { backLink, badge, h, linkTo, moment, renew, retryButton } from "./dom.js";
import { Outline } from "./outline.js";
import { anchor, atLoop, link, note, place, sessionLink, turnLink } from "./place.js";
import { Plot } from "./plot.js";
import { Transcript } from "./transcript.js";
import { count, hostName, loopName, short, t } from "./words.js";

const LOOPS_LISTED = 50;
const SCROLL_PAUSE_MS = 250;

const integer = (text) => (/^\d+$/.test(text) ? Number(text) : null);
const button = (description, attributes, label) =>
  h(`button.${description}`, { type: "button", ...attributes }, label);

export class SessionView {
  #title = h("h1", { dir: "auto" });
  #facts = h("p.facts");
  #family = h("p.family");
  #findings = h("p.findings");
  #rawToggle = button("raw-toggle", { onclick: () => this.#toggleRaw() }, t`Raw text`);
  #outlineToggle = button(
    "outline-toggle",
    {
      "aria-controls": "outline",
      onclick: () => this.#showOutline(this.#outlineToggle.ariaExpanded !== "true"),
    },
    t`Outline`,
  );
  #plot = new Plot();
  #outline;
  #transcript;
  #loading = new AbortController();
  #noting;
  #revision = null; // of the transcript on the screen
  #isScanned = false;

  /** Take in what is new in the session. A failure leaves it as it is: the page says when the server is gone. */
  refresh = oneAtATime(() => this.#refresh().catch(console.warn));
  #loadHealth = oneAtATime(() => this.#scan());

  /** `owner` is the session's id and scope. */
  constructor(owner) {
    this.owner = owner;
    this.#outline = new Outline(owner);
    const onRead = (turn) => this.#read(turn);
    this.#transcript = new Transcript(owner, { onPage: ({ session }) => this.#describe(session), onRead });
    this.#transcript.element.prepend(
      button("skip", { onclick: () => this.#showOutline(true) }, t`Go to the outline`),
    );
    const unit = t`bold marks per 1,000 characters, over the latest 10 turns`;
    const tools = h("div.tools", {}, this.#rawToggle, this.#outlineToggle);
    this.element = h(
      "div.session",
      {},
      h("header.session-head", {}, backLink(), this.#title, tools, this.#facts, this.#family),
      h(
        "section.health",
        { "aria-label": t`Density` },
        h("header", {}, h("h2", { title: unit }, t`Density`, h("span", {}, unit)), this.#findings),
        this.#plot.element,
      ),
      this.#outline.element,
      this.#transcript.element,
    );
  }

  close() {
    clearTimeout(this.#noting);
    for (const part of [this.#transcript, this.#plot]) part.close();
    this.#loading.abort();
  }

  /** Go to the turn that the address names, unless the reader `staysPut`. */
  async show({ staysPut }) {
    this.#applyRaw();
    if (staysPut) return;
    const { turn, seq, kind, mark, near } = place();
    const hadFocus = this.element.contains(document.activeElement);
    clearTimeout(this.#noting);
    this.#showOutline(false);
    await this.#transcript.show({ turn: integer(turn), seq: integer(seq), kind, match: { mark, near } });
    // The link that was followed may be gone now, or hidden.
    if (hadFocus && (document.activeElement === document.body || !document.activeElement.checkVisibility()))
      this.focus();
    this.#follow(this.#transcript.reading());
  }

  focus() {
    this.#transcript.element.focus({ preventScroll: true });
  }

  /** Act on a key that nothing else has taken, and tell whether it meant anything here. */
  press(key) {
    const isInOutline = this.#outline.element.contains(document.activeElement);
    if (key === "o") this.#showOutline(true);
    else if (key === "Home") this.#transcript.show({ turn: null });
    else if (key === "End") this.#transcript.showEnd();
    else if (key === "Escape" && (isInOutline || this.#coversTranscript())) this.#showOutline(false);
    else return false;
    if (key !== "o") this.focus();
    return true;
  }

  #coversTranscript() {
    return this.#outlineToggle.checkVisibility() && this.#outline.element.checkVisibility();
  }

  async #refresh() {
    const { signal } = this.#loading;
    if (this.#revision === null) return this.element.querySelector(".retry")?.click(); // it may be indexed now
    const { session } = await call("transcript", { ...this.owner, limit: 0 }, { signal });
    if (session.revision === this.#revision) return this.#loadFamily();
    await this.#transcript.refresh();
    this.#revision = session.revision;
    this.#loadDetails();
  }

  #follow(turn) {
    this.#plot.follow(turn);
    this.#outline.follow(this.#transcript.readingRow());
  }

  #read(turn) {
    if (turn === null) return;
    this.#follow(turn);
    clearTimeout(this.#noting);
    const moved = () => turn !== integer(place().turn) && !this.#transcript.showsTarget();
    this.#noting = setTimeout(() => moved() && note(turnLink(turn)), SCROLL_PAUSE_MS);
  }

  #showOutline(open) {
    this.element.classList.toggle("outline-open", open);
    this.#outlineToggle.ariaExpanded = String(open);
    if (open) this.#outline.focus();
  }

  #toggleRaw() {
    note(link({ raw: place().raw ? null : true }));
    this.#applyRaw();
  }

  #applyRaw() {
    const pressed = String(Boolean(place().raw));
    if (pressed !== this.#rawToggle.ariaPressed) this.#transcript.redraw();
    this.#rawToggle.ariaPressed = pressed;
  }

  #describe(session) {
    const title = session.title || session.session_id;
    document.title = `${title} · Akasha`;
    this.#title.title = title;
    renew(this.#title, new Text(title));
    renew(this.#facts, facts(session));
    this.session = session;
    if (this.#revision !== null) return;
    this.#revision = session.revision;
    this.element.classList.add("known");
    // Let the transcript reach the screen first.
    requestAnimationFrame(() => setTimeout(() => this.#loadDetails()));
  }

  #loadDetails() {
    this.#outline.load();
    this.#loadHealth();
    this.#loadFamily().catch(console.warn);
  }

  async #loadFamily() {
    const { parent, children } = await call("family", this.owner, { signal: this.#loading.signal });
    renew(this.#family, family(this.session, parent, children));
  }

  async #scan() {
    const { signal } = this.#loading;
    try {
      for (const loops of this.#isScanned ? [true] : [false, true]) {
        const scan = await call("scan", { ...this.owner, loops }, { signal });
        this.#plot.show(scan);
        this.#transcript.flagLoops(scan.loops);
        renew(
          this.#findings,
          scan.compactions.length &&
            h("span.key.compaction", {}, count(scan.compactions.length, "compaction")),
          loops ? loopLinks(scan.loops) : h("span.key", {}, t`Looking for loops…`),
        );
      }
      this.#isScanned = true;
    } catch (error) {
      if (!signal.aborted)
        renew(this.#findings, h("span.key", { role: "alert" }, error.message), retryButton(this.#loadHealth));
    }
  }
}

function facts(session) {
  const { cwd, input_tokens: taken, output_tokens: given, cache_read_tokens: cached } = session;
  const unreadable = session.parse_fails + session.frame_fails;
  return [
    h("span", {}, hostName(session.source)),
    cwd && h("span.project", { title: cwd }, cwd),
    h("span", {}, count(session.turn_count, "turn")),
    taken + given && h("span", {}, t`${short(taken)} tokens in, ${short(given)} out`),
    cached && h("span", {}, t`${short(cached)} read from cache`),
    moment(session.last_time_ms, { full: true }),
    h("code", { title: t`In scope ${session.scope}` }, session.session_id),
    session.archived && badge(t`archived`),
    unreadable && h("span.badge.bad", {}, t`damaged log: ${count(unreadable, "part")} unreadable`),
  ];
}

function family({ fork, subagent }, parent, children) {
  const name = (row) => row.title || row.session_id;
  const relative = (row, text, turn) =>
    h("a", { title: text, dir: "auto", ...anchor(() => sessionLink(row, { turn })) }, text);
  const child = (row) => relative(row, row.fork?.prompt || name(row), row.fork && row.fork.after_turn + 1);
  const group = (label, links) => links.length && h("span", {}, h("span", {}, label), links);
  return [
    parent && group(subagent ? t`Subagent of` : t`Forked from`, [relative(parent, name(parent))]),
    fork &&
      h(
        "span",
        {},
        linkTo(() => turnLink(fork.after_turn), t`Inherited up to turn ${fork.after_turn}`),
      ),
    group(t`Forks`, children.filter((row) => !row.subagent).map(child)),
    group(t`Subagents`, children.filter((row) => row.subagent).map(child)),
  ];
}

function loopLinks(loops) {
  if (!loops.length) return h("span.key", {}, t`No loops`);
  const firsts = loops.filter((loop, at) => loop.turn !== loops[at - 1]?.turn).slice(0, LOOPS_LISTED);
  const links = firsts.map((loop) =>
    h(
      "a.badge.bad",
      { title: `${loopName(loop)}: ${loop.excerpt}`, ...anchor(() => turnLink(loop.turn, atLoop(loop))) },
      t`turn ${loop.turn}`,
    ),
  );
  return [h("span.key.loop", {}, count(loops.length, "loop")), h("span.loop-links", {}, links)];
}
