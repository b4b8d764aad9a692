// The Markdown that models write most: fences, tables, headings, lists, quotes, code and bold.
// Links, images and HTML stay as typed.

import { h } from "./dom.js";

// Stars that touch a name, a number or a path from outside are no bold: 2**10, f(x)**2, src/**/*.py.
const INLINE = /(`[^`\n]+`|(?<![\w)\]/*])\*\*(?![\s/])[^*\n]+(?<!\s)\*\*(?![\w*]))/;
const FENCE = /^\s*(`{3,20}|~{3,20})([^`]*)$/;
const CELL = /(?:`[^`]*`|\\\||[^|])*(?:\||$)/g;
const HEADING = /^#{1,6} +(.*)/;
const ITEM = /^( *)([-*+]|\d{1,4}[.)]) +(.*)/;
const RULE = /^ *(-{3,}|\*{3,}) *$/;
const isTableRule = (line = "") => line.includes("|") && line.includes("-") && /^[\s|:-]+$/.test(line);

const inline = (text) =>
  text.split(INLINE).map((part, at) => {
    if (at % 2 === 0) return part;
    return part[0] === "`" ? h("code", {}, part.slice(1, -1)) : h("strong", {}, inline(part.slice(2, -2)));
  });

function table([head, , ...body]) {
  const cells = (line) => line.trim().replace(/^\|/, "").match(CELL).slice(0, -1);
  const cell = (text, tag) => h(tag, {}, inline(text.replace(/\|$/, "").trim()));
  const row = (line, tag) =>
    h(
      "tr",
      {},
      cells(line).map((text) => cell(text, tag)),
    );
  const rows = [row(head, "th"), body.map((line) => row(line, "td"))];
  return h("div.table", {}, h("table", {}, rows));
}

function singleLine(line) {
  const [, heading] = line.match(HEADING) ?? [];
  if (heading) return h("p.heading", {}, inline(heading));
  if (RULE.test(line)) return h("hr");
  if (line.startsWith(">")) return h("blockquote", {}, inline(line.slice(1).trimStart()));
  const [, indent, marker, rest] = line.match(ITEM) ?? [];
  if (!marker) return null;
  const bullet = h("span.bullet", {}, marker.length > 1 ? marker : "•");
  return h(indent ? "p.item.nested" : "p.item", {}, bullet, h("span", {}, inline(rest)));
}

export function markdown(text) {
  const lines = text.split(/\r?\n/);
  const blocks = [];
  let paragraph = null;
  for (let at = 0; at < lines.length; at++) {
    const line = lines[at];
    const start = at;
    const [, fence, label] = line.match(FENCE) ?? [];
    let block;
    if (fence) {
      do at++;
      while (at < lines.length && !lines[at].trimStart().startsWith(fence));
      const code = h("pre", {}, lines.slice(start + 1, at).join("\n"));
      block = h("div.code", {}, label.trim() && h("p.language", {}, label), code);
    } else if (line.includes("|") && isTableRule(lines[at + 1])) {
      while (lines[at + 1]?.includes("|")) at++;
      block = table(lines.slice(start, at + 1));
    } else {
      block = singleLine(line);
    }
    if (block || !line.trim()) {
      blocks.push(block);
      paragraph = null;
    } else if (paragraph) {
      paragraph.append(h("span", {}, "\n", inline(line)));
    } else {
      blocks.push((paragraph = h("p", { dir: "auto" }, inline(line))));
    }
  }
  return blocks;
}
