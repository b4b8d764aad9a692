// One prompt, reply, tool call, thought or summary of a transcript.

import { call } from "./api.js";
import { $, badge, failure, h, linkTo } from "./dom.js";
import { markdown } from "./markdown.js";
import { markMatch } from "./marks.js";
import { NO_SESSION, link, place } from "./place.js";
import { KIND_NAMES, folderName, loopName, number, t } from "./words.js";

const PREVIEW_CHARS = 200;

/** Split a call's text, which begins with its tool's name, into its arguments and its result. */
function partsOfCall({ text, tool, result_at: at }) {
  const points = [...text]; // the server counts code points
  const opening = points.slice(0, at ?? points.length).join("");
  const given = opening.slice(tool && opening.startsWith(tool) ? tool.length : 0).trim();
  return { given, result: at == null ? "" : points.slice(at).join("") };
}

function render(row) {
  if (row.segment === "action") {
    const { given, result } = partsOfCall(row);
    const part = (name, text) =>
      text && h("div.part", { role: "group", "aria-label": name }, h("pre", {}, text));
    return [part(t`Arguments`, given), part(t`Result`, result)];
  }
  return row.segment === "intent" || place().raw ? h("p", { dir: "auto" }, row.text) : markdown(row.text);
}

/** Make the link that lists a file's changes. Where the list does not fit beside the session, it takes its place. */
function historyLink(file) {
  const target = () => link({ q: null, file, ...($("#finder").checkVisibility() || NO_SESSION) });
  return h("p.history", { title: file }, linkTo(target, t`History of ${folderName(file)}`));
}

function preview({ segment, tool, text }) {
  const opening = text.slice(0, PREVIEW_CHARS);
  if (segment !== "action" || !tool) return opening;
  // A switch says nothing of a call, and Claude Code puts one first in each edit.
  const lines = opening.slice(tool.length + 1).split("\n");
  return (lines.find((line) => !/^\w+: (True|False)$/.test(line)) ?? "").replace(/^\w+: /, "");
}

export function outcomeBadge({ outcome, exit_code: code }) {
  if (outcome === "failed") return h("span.badge.bad", {}, code ? t`exit ${code}` : t`failed`);
  return outcome === "pending" && badge(t`no result`);
}

export class Segment {
  #body = h("div.body");
  #flag = h("span.badge.bad", { hidden: "" });
  #match = null;
  #spot = null;

  /** `owner` names the session. A long `row.text` is only the opening of the text. */
  constructor(owner, row) {
    this.owner = owner;
    this.row = row;
    const { segment: kind } = row;
    const label = h("span.label", {}, kind === "summary" ? t`Compacted` : (row.tool ?? KIND_NAMES[kind]));
    if (kind === "intent" || kind === "conclusion") {
      this.element = h(`div.segment.${kind}`, {}, h("header", {}, label, this.#flag), this.#body);
      this.#fill();
    } else {
      const head = h(
        "summary",
        {},
        label,
        h("span.preview", {}, preview(row)),
        outcomeBadge(row),
        this.#flag,
      );
      const ontoggle = () => this.element.open && this.open();
      this.element = h(`details.segment.${kind}`, { ontoggle }, head, this.#body);
    }
  }

  /** Open the segment as the target of a link, with its `match` marked. Give the spot to scroll to. */
  async spotlight(match) {
    this.#match = match;
    this.element.classList.add("target");
    this.element.open = true;
    if ((match.mark || match.near) && this.row.missing) await this.#fetchRest();
    else this.#fill();
    return this.#spot ?? this.element;
  }

  open() {
    this.element.open = true;
    if (!this.#body.hasChildNodes()) this.#fill();
  }

  dim() {
    this.#match = null;
    this.element.classList.remove("target");
    if (this.#body.querySelector("mark")) this.#fill();
  }

  redraw() {
    if (this.#body.hasChildNodes()) this.#fill();
  }

  flagLoop(loop) {
    const textContent = t`Loop: ${loopName(loop).toLowerCase()}`;
    Object.assign(this.#flag, { hidden: false, title: loop.excerpt, textContent });
  }

  #fill() {
    const { missing, files } = this.row;
    const content = h("div.text", {}, render(this.row));
    this.#body.replaceChildren(content, ...files.map(historyLink));
    this.#spot = this.#match && markMatch(content, this.#match);
    if (!missing) return;
    const onclick = () => this.#fetchRest();
    this.#body.append(
      h("button.rest", { type: "button", onclick }, t`Show ${number(missing)} more characters`),
    );
  }

  async #fetchRest() {
    try {
      const { text } = await call("text", { ...this.owner, turn: this.row.turn, ordinal: this.row.ordinal });
      this.row = { ...this.row, text, missing: 0 };
      this.#fill();
    } catch (error) {
      this.#fill();
      this.#body.append(failure(error, () => this.#fetchRest()));
    }
  }
}
