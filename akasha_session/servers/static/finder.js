// The left pane: the search form, and below it the sessions or the hits.

import { call } from "./api.js";
import { $, KIND_NAMES, count, failure, folderName, h, highlighted, moment, notice } from "./dom.js";
import { anchor, go, link, note, place, sessionLink } from "./place.js";

const PAGE = 40;
const TYPING_PAUSE_MS = 120;

const form = $("#query");
const results = $("#results");
const fields = [...form.elements].filter((field) => field.name);
const filters = fields.filter((field) => field.name !== "q");

let shown = null; // the request behind the list
let listed = null; // and its reply
let loading = new AbortController();

function request() {
  const now = place();
  const { here, ...chosen } = Object.fromEntries(fields.map(({ name }) => [name, now[name]]));
  const { project, archived, subagents = "false" } = chosen;
  if (!chosen.q?.trim()) return ["sessions", { project, archived, subagents }];
  return ["search", { ...chosen, ...(here && { session: now.session, scope: now.scope }) }];
}

const badge = (on, text) => on && h("span.badge", {}, text);
const titleOf = (row) => h("span.title", { dir: "auto" }, row.title || row.session_id);
const projectOf = (path) => path && h("span.project", { title: path }, folderName(path));

function item({ session_id: session, scope }, within, ...content) {
  const attributes = { "data-session": session, "data-scope": scope, "data-seq": within.seq };
  return h(
    "li",
    {},
    h("a", { ...attributes, ...anchor(() => sessionLink(session, scope, within)) }, content),
  );
}

const sessionItem = (row) =>
  item(
    row,
    {},
    titleOf(row),
    h(
      "span.facts",
      {},
      projectOf(row.cwd),
      h("span", {}, count(row.turn_count, "turn")),
      badge(row.subagent, "subagent"),
      badge(row.archived, "archived"),
      moment(row.last_time_ms),
    ),
  );

function hitItem(hit) {
  const points = [...hit.snippet];
  const words = new Set(hit.highlights.map(([start, end]) => points.slice(start, end).join("")));
  return item(
    hit,
    { turn: hit.turn, seq: hit.seq, kind: hit.segment, mark: [...words].join("\n") },
    titleOf(hit),
    h("span.snippet", { dir: "auto" }, highlighted(hit.snippet, hit.highlights)),
    h(
      "span.facts",
      {},
      h("span", {}, hit.tool ?? KIND_NAMES[hit.segment]),
      h("span", {}, `turn ${hit.turn}`),
      !hit.on_surface && h("span.badge.fold", {}, "folded"),
      moment(hit.time),
    ),
  );
}

function nothingFound(op, { complete }) {
  if (!complete) return notice("Reading the logs…");
  if (op === "search") {
    const filtered = filters.some(({ name }) => place()[name]);
    return notice(
      "No matches",
      h("p", {}, filtered ? "Try other words, or clear the filters." : "Try other words."),
    );
  }
  if (place().project || place().archived) return notice("No session fits these filters");
  return notice("No sessions yet", h("p", {}, "They appear here as soon as a host writes a log."));
}

function leftOut({ left_out: counts = {} }) {
  const offers = Object.keys(counts)
    .filter((name) => counts[name])
    .map((name) =>
      h(
        "a",
        anchor(() => link({ [name]: "true" })),
        `Also show matches in ${name}`,
      ),
    );
  return offers.length > 0 && h("p.left-out", {}, offers);
}

async function load(offset, list = h("ul")) {
  loading.abort();
  const { signal } = (loading = new AbortController());
  const [op, parameters] = request();
  try {
    const reply = await call(op, { ...parameters, offset, limit: PAGE }, { signal });
    const listing = JSON.stringify([parameters, reply]);
    if (listing === listed) return; // replacing the list could swallow a click
    listed = listing;
    const added = op === "search" ? reply.hits.map(hitItem) : reply.rows.map(sessionItem);
    const total = offset + added.length;
    const hasMore = reply.more ?? total < reply.total;
    const more = h("button.more", { type: "button", onclick: () => load(total, list) }, "Show more");
    const scrolled = offset && results.scrollTop;
    list.append(...added);
    results.replaceChildren(
      h("div", {}, leftOut(reply), total ? list : nothingFound(op, reply), hasMore && more),
    );
    results.scrollTop = scrolled;
    if (offset) added[0]?.firstChild.focus();
    $("#tally").textContent =
      op === "search" ? `${hasMore ? "Best " : ""}${count(total, "hit")}` : count(reply.total, "session");
    markCurrent();
  } catch (error) {
    if (signal.aborted) return;
    listed = null;
    $("#tally").textContent = "";
    results.replaceChildren(failure(error, () => load(0)));
  }
}

function markCurrent() {
  const { session, scope, seq } = place();
  for (const row of results.querySelectorAll("li > a")) {
    const { dataset: its } = row;
    const open = its.session === session && its.scope === (scope ?? its.scope) && seq === (its.seq ?? seq);
    row.ariaCurrent = open ? "true" : null;
  }
}

function fillForm() {
  const now = place();
  for (const field of fields) {
    const value = now[field.name] ?? "";
    if (field.type === "checkbox") field.checked = value === field.value;
    else if (field.value !== value && field !== document.activeElement) field.value = value;
  }
  $("#filter-count").textContent = filters.filter(({ name }) => now[name]).length || "";
}

export async function loadProjects() {
  const { projects } = await call("projects");
  const names = projects.map(folderName);
  const isUnique = (name) => names.indexOf(name) === names.lastIndexOf(name);
  const options = projects.map((path, at) => new Option(isUnique(names[at]) ? names[at] : path, path));
  form.elements.project.replaceChildren(new Option("All", ""), ...options);
  form.elements.project.value = place().project ?? "";
}

/** Show what the address asks for. */
export function showFinder({ afresh = false } = {}) {
  fillForm();
  const wanted = JSON.stringify(request());
  if (afresh || wanted !== shown) load(0);
  markCurrent();
  shown = wanted;
}

/** Tell whether the list can be replaced without losing the reader's place in it. */
export const finderIsIdle = () => !results.scrollTop && !results.contains(document.activeElement);

function submit() {
  const data = new FormData(form);
  const changes = Object.fromEntries(fields.map(({ name }) => [name, data.get(name)]));
  note(link(changes));
  showFinder();
}

let typing;
function submitSoon(event) {
  clearTimeout(typing);
  if (!event.isComposing) typing = setTimeout(submit, TYPING_PAUSE_MS);
}

form.addEventListener("input", submitSoon);
form.addEventListener("compositionend", submitSoon);
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("popstate", () => (form.elements.q.value = place().q ?? ""));
$("#clear-filters").addEventListener("click", () =>
  go(link(Object.fromEntries(filters.map(({ name }) => [name, null])))),
);

$("#finder").addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const stops = [form.elements.q, ...results.querySelectorAll("li > a, .more")];
  if (!step || event.isComposing || !stops.includes(event.target)) return;
  event.preventDefault();
  stops[stops.indexOf(event.target) + step]?.focus();
});
