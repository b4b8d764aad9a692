// One prompt, reply, tool call, thought or summary of a transcript.

import { call } from "./api.js";
import { KIND_NAMES, failure, h, markWords, number } from "./dom.js";
import { markdown } from "./markdown.js";

const PREVIEW_CHARS = 200;

export const LOOP_NAMES = {
  exact: "Repeats itself",
  variant: "Repeats with variations",
  punct: "Runaway punctuation",
  tool: "Tool calls cycle",
};

function render(kind, text) {
  if (kind === "action") return h("pre", {}, text);
  return kind === "intent" ? h("p", { dir: "auto" }, text) : markdown(text);
}

function preview({ segment, tool, text }) {
  const opening = text.slice(0, PREVIEW_CHARS);
  if (segment !== "action" || !tool) return opening;
  return opening
    .slice(tool.length + 1)
    .split("\n")[0]
    .replace(/^\w+: /, "");
}

function outcome({ outcome: state, exit_code: code }) {
  if (state === "failed") return h("span.badge.bad", {}, code ? `exit ${code}` : "failed");
  return state === "pending" && h("span.badge", {}, "no result");
}

export class Segment {
  #body = h("div.body");
  #words = [];
  #isFlagged = false;

  /** `owner` names the session. A long `row.text` is only the opening of the text. */
  constructor(owner, row) {
    this.owner = owner;
    this.row = row;
    const { segment: kind } = row;
    const label = h("span.label", {}, row.tool ?? KIND_NAMES[kind]);
    if (kind === "intent" || kind === "conclusion") {
      this.head = h("header", {}, label);
      this.element = h(`div.segment.${kind}`, {}, this.head, this.#body);
      this.#fill();
    } else {
      if (kind === "summary") label.textContent = "Compacted";
      this.head = h("summary", {}, label, h("span.preview", {}, preview(row)), outcome(row));
      const ontoggle = () => this.#body.hasChildNodes() || this.#fill();
      this.element = h(`details.segment.${kind}`, { ontoggle }, this.head, this.#body);
    }
  }

  /** Open the segment as the target of a link, with these words marked. */
  async spotlight(words) {
    this.#words = words;
    this.element.classList.add("target");
    this.element.open = true;
    if (words.length && this.row.missing) await this.#fetchRest();
    else this.#fill();
  }

  dim() {
    this.#words = [];
    this.element.classList.remove("target");
    if (this.#body.querySelector("mark")) this.#fill();
  }

  flagLoop({ type, excerpt }) {
    if (this.#isFlagged) return;
    this.#isFlagged = true;
    this.head.append(h("span.badge.bad", { title: excerpt }, `Loop: ${LOOP_NAMES[type].toLowerCase()}`));
  }

  #fill() {
    const { segment, text, missing } = this.row;
    const content = h("div.text", {}, render(segment, text));
    markWords(content, this.#words);
    this.#body.replaceChildren(content);
    if (!missing) return;
    const onclick = () => this.#fetchRest();
    this.#body.append(
      h("button.rest", { type: "button", onclick }, `Show ${number(missing)} more characters`),
    );
  }

  async #fetchRest() {
    try {
      const { text } = await call("text", { ...this.owner, turn: this.row.turn, ordinal: this.row.ordinal });
      this.row = { ...this.row, text, missing: 0 };
      this.#fill();
    } catch (error) {
      this.#fill();
      this.#body.append(failure(error));
    }
  }
}
