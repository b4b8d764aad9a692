// Show where a search matched: in a hit's snippet, and again in the text that the hit leads to.

import { h } from "./dom.js";

const CONTEXT_CHARS = 40; // on each side of a match, to tell it from others like it
const BLOCKS = "p, pre, th, td, blockquote";
// What may stand between two words of a phrase, once it is wrapped or shown as Markdown.
const SPACING = /[\s*`#>|•-]+/u;
const NOT_WORDS = /[^\p{L}\p{N}]+/u;
const SPACED_LETTER = /(?=[\0-\u2e7f])[\p{L}\p{N}]/u; // later scripts put no spaces between words

/** Wrap each [start, end] of a text in a mark. The server counts code points, not UTF-16 units. */
export function highlighted(text, spans) {
  const points = [...text];
  let done = 0;
  const parts = spans.map(([start, end]) => {
    const before = points.slice(done, start).join("");
    done = end;
    return [before, h("mark", {}, points.slice(start, end).join(""))];
  });
  return [parts, points.slice(done).join("")];
}

/** Give the fields of an address that say what a hit matched, and near which words. */
export function matchOf({ snippet, highlights }) {
  const points = [...snippet];
  const between = (start, end) => points.slice(Math.max(0, start), end).join("");
  const words = new Set(highlights.map((span) => between(...span)));
  const [[start, end] = [0, 0]] = highlights.toSorted(([a, b], [c, d]) => d - c - (b - a));
  return { mark: [...words].join("\n"), near: between(start - CONTEXT_CHARS, end + CONTEXT_CHARS) };
}

/** Mark the words of `mark` in an element. Give the range to scroll to: the match that is `near`, or the first. */
export function markMatch(element, { mark = "", near = "" }) {
  const { text, nodes } = read(element);
  const phrases = mark.split("\n").sort((a, b) => b.length - a.length);
  const spans = find(text, phrases, SPACING).filter((span) => span.every((at) => !isInWord(text, at)));
  const [passage] = find(text, [near], NOT_WORDS);
  const within = spans.find(([start, end]) => passage && end > passage[0] && start < passage[1]);
  const [focus] = within ?? passage ?? spans[0] ?? [];
  const range = focus === undefined ? null : rangeAt(nodes, focus);
  // From the end, so that the offsets of what is still to be marked stay true.
  for (const [start, end] of spans.reverse()) {
    while (nodes.at(-1).start >= end) nodes.pop();
    for (let at = nodes.length - 1; at >= 0 && nodes[at].end > start; at--) {
      const part = wrap(nodes[at], start, end);
      if (start === focus) range.selectNode(part);
    }
  }
  return range;
}

/** Give an element's text, and where each of its text nodes stands in that. */
function read(element) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const nodes = [];
  let text = "";
  let lastBlock = null;
  for (let node; (node = walker.nextNode());) {
    const block = node.parentElement.closest(BLOCKS);
    if (block !== lastBlock) text += "\n";
    lastBlock = block;
    nodes.push({ node, start: text.length, end: (text += node.data).length });
  }
  return { text, nodes };
}

/** Find phrases in any case, and with any `gap` where they have one. */
function find(text, phrases, gap) {
  const escape = (word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const pattern = (phrase) => phrase.split(gap).filter(Boolean).map(escape).join(`(?:${gap.source})?`);
  const source = phrases.map(pattern).filter(Boolean).join("|");
  const matches = source ? [...text.matchAll(new RegExp(source, "giu"))] : [];
  return matches.map(({ 0: found, index }) => [index, index + found.length]);
}

/** Tell whether a place cuts a word in two, other than where search does: at a hump, or beside a number. */
function isInWord(text, at) {
  const [before, after] = [text[at - 1] ?? "", text[at] ?? ""];
  if (!SPACED_LETTER.test(before) || !SPACED_LETTER.test(after)) return false;
  return !/^(\P{Lu}\p{Lu}|.\p{Lu}\p{Ll}|\d\D|\D\d)/u.test(text.slice(at - 1, at + 2));
}

function rangeAt(nodes, at) {
  const { node, start } = nodes.find(({ end }) => end > at);
  const range = new Range();
  range.setStart(node, at - start);
  range.setEnd(node, at - start + 1);
  return range;
}

function wrap({ node, start: offset }, start, end) {
  if (end - offset < node.length) node.splitText(end - offset);
  const part = node.splitText(Math.max(0, start - offset));
  const mark = h("mark");
  part.replaceWith(mark);
  mark.append(part);
  return mark;
}
