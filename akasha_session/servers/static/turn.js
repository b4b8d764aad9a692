// One turn of a transcript: its heading, its segments, the reminders that it got, and why it ended.

import { arrange, badge, h, linkTo, moment, renew } from "./dom.js";
import { anchor, atSummary, turnLink } from "./place.js";
import { Segment } from "./segment.js";
import { t } from "./words.js";

const ENDINGS = {
  aborted: t`The turn was cancelled.`,
  blocked: t`The turn was blocked.`,
  error: t`The turn ended in an error.`,
  forked: t`The session was forked during this turn.`,
  interrupted: t`The turn was interrupted.`,
  "max-tokens": t`The reply reached the token limit.`,
  paused: t`The turn paused for an approval.`,
};

const TRIGGERS = {
  compaction: t`after a compaction`,
  "new-session": t`at the start of the session`,
  prompt: t`because of the prompt`,
  failure: t`after a command failed`,
};

const reminderElement = ({ trigger, text }) =>
  h(
    "details.segment.reminder",
    {},
    h(
      "summary",
      {},
      h("span.label", {}, t`Reminder`),
      h("span.preview", {}, t`given to the model ${TRIGGERS[trigger] ?? ""}`),
    ),
    h("div.body.text", {}, h("p", { dir: "auto" }, text)),
  );

/** Count the segments that came before a reminder, which goes with a request and so after the prompt. */
const placeOf = ({ time }, rows) =>
  rows.findLastIndex((row, at) => row.time < time || (!at && row.segment === "intent")) + 1;

function foldBadge({ rows, summary }) {
  if (rows.every((row) => row.on_surface)) return null;
  const isPartial = rows.some((row) => row.on_surface && row.segment !== "summary");
  const label = isPartial ? t`partly folded` : t`folded by compaction`;
  const title = t`The model no longer sees what the dotted line marks.`;
  if (!summary) return h("span.badge.fold", { title }, label);
  const target = anchor(() => turnLink(summary.turn, atSummary(summary)));
  return h(
    "a.badge.fold",
    { title: `${title} ${t`Go to the summary that it sees instead.`}`, ...target },
    label,
  );
}

function ending({ ended, details }) {
  if (!ended || ended === "completed") return null;
  const sentence = Object.hasOwn(ENDINGS, ended) ? ENDINGS[ended] : t`The turn ended as “${ended}”.`;
  return h("p.ending", {}, h("strong", {}, sentence), details && h("span", { dir: "auto" }, details));
}

export class Turn {
  #head = h("h2");
  #known = new Map(); // by ordinal: the segment, and the row that it was made from
  #reminders = [];
  #shown = null;

  constructor(owner, number) {
    this.owner = owner;
    this.number = number;
    this.element = h("article.turn", { "data-turn": number });
  }

  get segments() {
    return [...this.#known.values()].map(({ segment }) => segment);
  }

  /** Show the turn as the server has it now. `fork` says where the inherited turns end. */
  update(turn, fork) {
    const shown = JSON.stringify([turn, fork]);
    if (shown === this.#shown) return;
    this.#shown = shown;
    const { number } = this;
    renew(
      this.#head,
      linkTo(() => turnLink(number), number ? t`Turn ${number}` : t`Before the first turn`),
      turn.inherited && badge(t`inherited`),
      foldBadge(turn),
      moment(turn.time, { full: true }),
    );
    this.#known = new Map(turn.rows.map((row) => [row.ordinal, this.#segment(row)]));
    const divider = number === fork?.after_turn && h("p.divider", {}, t`The inherited turns end here`);
    const parts = this.segments.map(({ element }) => element);
    for (const [at, reminder] of [...turn.reminders.entries()].reverse()) {
      this.#reminders[at] ??= reminderElement(reminder);
      parts.splice(placeOf(reminder, turn.rows), 0, this.#reminders[at]);
    }
    arrange(this.element, this.#head, parts, ending(turn), divider);
  }

  /** Keep a segment that has not changed, so that it stays as the reader left it. */
  #segment({ on_surface: isSeen, replaced_by: _, ...row }) {
    const source = JSON.stringify(row);
    const old = this.#known.get(row.ordinal);
    const segment = old?.source === source ? old.segment : new Segment(this.owner, row);
    if (old?.segment.element.open) segment.open();
    segment.element.classList.toggle("folded", !isSeen);
    return { source, segment };
  }
}
