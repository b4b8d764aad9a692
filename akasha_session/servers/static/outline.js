// The arc tree beside the transcript. A node's children are fetched when it is first opened.

import { call } from "./api.js";
import { failure, h, notice } from "./dom.js";
import { anchor, turnLink } from "./place.js";

const OPEN_UP_TO_LEVEL = 2; // a tree this low has at most eight leaves, and is shown whole

/** A node, or with none the top of the tree. */
class Branch {
  #list = h("ul");
  #toggle = null;
  #children = null;

  constructor(owner, node = null) {
    this.owner = owner;
    this.node = node;
    this.element = node ? this.#item(node) : this.#list;
  }

  /** Show the children, and give them. */
  async open() {
    if (this.node?.level === 1) return [];
    this.#show(true);
    return (this.#children ??= this.#fetch());
  }

  #show(open) {
    this.#list.hidden = !open;
    this.#toggle?.setAttribute("aria-expanded", open);
  }

  async #fetch() {
    try {
      const { nodes } = await call("tree", { ...this.owner, node: this.node?.name });
      const children = nodes.map((node) => new Branch(this.owner, node));
      const items = children.map(({ element }) => element);
      this.#list.replaceChildren(...(items.length ? items : [h("li", {}, notice("Nothing to outline"))]));
      return children;
    } catch (error) {
      this.#children = null;
      this.#list.replaceChildren(
        h(
          "li",
          {},
          failure(error, () => this.open()),
        ),
      );
      return [];
    }
  }

  #item({ first_turn: first, last_turn: last, first_seq: seq, level, keywords, gist }) {
    // One long turn may fill several leaves.
    this.link = h(
      "a",
      { title: gist, ...anchor(() => turnLink(first, first === last ? { seq } : {})) },
      h("span.range", {}, first === last ? `Turn ${first}` : `Turns ${first}–${last}`),
      h("span.keywords", { dir: "auto" }, keywords.slice(0, 4).join(" · ")),
      level === 1 && h("span.gist", { dir: "auto" }, gist),
    );
    if (level === 1) return h("li", {}, this.link);
    const onclick = () => (this.#list.hidden ? this.open() : this.#show(false));
    this.#toggle = h("button.twist", {
      type: "button",
      "aria-label": `Parts of turns ${first} to ${last}`,
      onclick,
    });
    this.#show(false);
    return h("li", {}, this.#toggle, this.link, this.#list);
  }
}

export class Outline {
  #top;
  #isLoaded = false;
  #current = null;
  #reading = null;

  constructor(owner) {
    this.#top = new Branch(owner);
    this.element = h(
      "nav.outline",
      { id: "outline", "aria-label": "Outline" },
      h("h2", {}, "Outline"),
      this.#top.element,
    );
  }

  async load() {
    for (const branch of await this.#top.open()) if (branch.node.level <= OPEN_UP_TO_LEVEL) branch.open();
    this.#isLoaded = true;
    this.follow(this.#reading);
  }

  /** Open the way to the leaf that holds this turn, and mark it. */
  async follow(turn) {
    this.#reading = turn;
    if (!this.#isLoaded || turn === null) return;
    let leaf = this.#top;
    for (let children; (children = await leaf.open()).length;) {
      if (turn !== this.#reading) return;
      leaf =
        children.find(({ node }) => turn === node.first_turn) ??
        children.find(({ node }) => turn <= node.last_turn) ??
        children.at(-1);
    }
    if (leaf === this.#current || !leaf.node) return;
    this.#current?.link.removeAttribute("aria-current");
    this.#current = leaf;
    leaf.link.setAttribute("aria-current", "true");
    this.reveal();
  }

  reveal() {
    this.#current?.link.scrollIntoView({ block: "nearest" });
  }
}
