// The arc tree beside the transcript. A node's children are fetched when it is first opened.

import { call } from "./api.js";
import { Roving, arrange, failure, h, notice, renew } from "./dom.js";
import { anchor, turnLink } from "./place.js";
import { t } from "./words.js";

const OPEN_UP_TO_LEVEL = 2; // a tree this low has at most eight leaves, and is shown whole

/** A node, or with none the top of the tree. */
class Branch {
  #list = h("ul");
  #children = [];
  #fetching = null;

  constructor(outline, node = null) {
    this.outline = outline;
    this.node = node;
    this.element = node ? this.#item() : this.#list;
  }

  /** Show the children, and give them. */
  async open() {
    if (this.node?.level === 1) return [];
    this.#show(true);
    await (this.#fetching ??= this.#fetch());
    return this.#children;
  }

  /** Fetch again what was fetched, here and in the nodes below that have changed. */
  async refresh() {
    if (this.#fetching) await (this.#fetching = this.#fetch());
  }

  #show(open) {
    this.#list.hidden = !open;
    this.link?.setAttribute("aria-expanded", open);
    this.outline.links.update();
  }

  async #fetch() {
    try {
      const { nodes } = await call("tree", { ...this.outline.owner, node: this.node?.name });
      const known = new Map(this.#children.map((child) => [child.node.name, child]));
      this.#children = nodes.map((node) => known.get(node.name) ?? new Branch(this.outline, node));
      await Promise.all(this.#children.map((child, at) => child.#update(nodes[at])));
      const items = this.#children.map(({ element }) => element);
      arrange(this.#list, items.length ? items : h("li", {}, notice(t`Nothing to outline`)));
      this.outline.links.update();
    } catch (error) {
      this.#children = [];
      this.#list.replaceChildren(
        h(
          "li",
          {},
          failure(error, () => this.refresh()),
        ),
      );
    }
  }

  async #update(node) {
    const hasChanged = JSON.stringify(node) !== JSON.stringify(this.node);
    const { first_turn: first, last_turn: last, level, keywords, gist } = (this.node = node);
    this.link.title = gist;
    renew(
      this.link,
      h("span.range", {}, first === last ? t`Turn ${first}` : t`Turns ${first}–${last}`),
      h("span.keywords", { dir: "auto" }, keywords.slice(0, 4).join(" · ")),
      level === 1 && h("span.gist", { dir: "auto" }, gist),
    );
    if (hasChanged) await this.refresh();
  }

  #item() {
    const target = () => {
      // One long turn may fill several leaves.
      const { first_turn: first, last_turn: last, first_seq: seq } = this.node;
      return turnLink(first, first === last ? { seq } : {});
    };
    this.link = h("a", anchor(target));
    if (this.node.level === 1) return h("li", {}, this.link);
    this.link.addEventListener("keydown", ({ key }) => {
      if (key === "ArrowRight") this.open();
      if (key === "ArrowLeft") this.#show(false);
    });
    const onclick = () => (this.#list.hidden ? this.open() : this.#show(false));
    const toggle = h("button.twist", {
      type: "button",
      tabindex: -1,
      "aria-label": t`Show or hide its parts`,
      onclick,
    });
    this.#show(false);
    return h("li", {}, toggle, this.link, this.#list);
  }
}

export class Outline {
  #top;
  #isLoaded = false;
  #current = null;
  #reading = null;

  constructor(owner) {
    this.owner = owner;
    this.#top = new Branch(this);
    const attributes = { id: "outline", tabindex: -1, "aria-label": t`Outline` };
    this.element = h("nav.outline", attributes, h("h2", {}, t`Outline`), this.#top.element);
    this.links = new Roving(this.element, "li > a");
  }

  /** Fetch the outline, for the first time or again. */
  async load() {
    await this.#top.refresh();
    const branches = await this.#top.open();
    if (!this.#isLoaded)
      for (const branch of branches) if (branch.node.level <= OPEN_UP_TO_LEVEL) branch.open();
    this.#isLoaded = true;
    this.follow(this.#reading);
  }

  /** Open the way to the leaf that holds this segment, and mark it. */
  async follow(row) {
    this.#reading = row;
    if (!this.#isLoaded || !row) return;
    let leaf = this.#top;
    for (let children; (children = await leaf.open()).length;) {
      if (row !== this.#reading) return;
      leaf = children.findLast(({ node }) => node.first_seq <= row.seq) ?? children[0];
    }
    if (leaf === this.#current || !leaf.node) return;
    this.#current?.link.removeAttribute("aria-current");
    this.#current = leaf;
    leaf.link.setAttribute("aria-current", "true");
    leaf.link.scrollIntoView({ block: "nearest" });
    this.links.update();
  }

  focus() {
    (this.links.stop ?? this.element).focus();
  }
}
