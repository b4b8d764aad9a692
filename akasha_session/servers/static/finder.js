// The search form. It mirrors the address, and says which list belongs below it.

import { call } from "./api.js";
import { $, h, renew } from "./dom.js";
import { link, note, place, push } from "./place.js";
import { Results } from "./results.js";
import { hostName, projectNames, t } from "./words.js";

const TYPING_PAUSE_MS = 120;

const form = $("#query");
const fields = [...form.elements].filter((field) => field.name);
const filters = fields.filter((field) => field.name !== "q");

export const searchBox = form.elements.q;
const results = new Results($("#results"), $("#tally"));

let typing = null;
let isEditing = false; // edits in a row make one step for the Back button

function request() {
  const now = place();
  const { here, ...chosen } = Object.fromEntries(fields.map(({ name }) => [name, now[name]]));
  const { project, source, archived, subagents = "false" } = chosen;
  const isFiltered = filters.some(({ name }) => now[name]);
  if (chosen.q?.trim()) {
    const within = here && { session: now.session, scope: now.scope };
    return { op: "search", parameters: { ...chosen, ...within }, isFiltered };
  }
  if (chosen.file?.trim()) return { op: "changes", parameters: { file: chosen.file, project } };
  const parameters = { project, source, archived, subagents };
  return { op: "sessions", parameters, isFiltered: Boolean(project || source || archived) };
}

function fillForm() {
  const now = place();
  for (const field of fields) {
    const value = now[field.name] ?? "";
    if (field.type === "checkbox") field.checked = value === field.value;
    else if (field.value !== value) field.value = value;
  }
}

function showList() {
  $("#filter-count").textContent = filters.filter(({ name }) => place()[name]).length || "";
  results.show(request());
}

/** Show what the address asks for. */
export function showFinder() {
  clearTimeout(typing);
  isEditing = false;
  fillForm();
  showList();
}

/** Take in what is new in the index. */
export async function refreshFinder() {
  results.refresh();
  const { projects, sources } = await call("choices");
  offer("project", projects, projectNames(projects));
  offer("source", sources, hostName);
}

function offer(name, values, label) {
  const select = form.elements[name];
  const chosen = select.value || place()[name];
  const options = values.map((value) => h("option", { value }, label(value)));
  const other = chosen && !values.includes(chosen) && h("option", { value: chosen }, chosen);
  renew(select, h("option", { value: "" }, t`All`), options, other);
  select.value = chosen ?? "";
}

function submit() {
  clearTimeout(typing);
  const data = new FormData(form);
  const address = link(Object.fromEntries(fields.map(({ name }) => [name, data.get(name)])));
  if (address === link({})) return;
  (isEditing ? note : push)(address);
  isEditing = true;
  showList();
}

function submitSoon(event) {
  clearTimeout(typing);
  if (!event.isComposing) typing = setTimeout(submit, TYPING_PAUSE_MS);
}

form.addEventListener("input", submitSoon);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("compositionend", submitSoon);

$("#clear-filters").addEventListener("click", () => {
  push(link(Object.fromEntries(filters.map(({ name }) => [name, null]))));
  showFinder();
});

searchBox.addEventListener("keydown", (event) => {
  if (event.isComposing || !["Enter", "ArrowDown"].includes(event.key)) return;
  event.preventDefault();
  submit();
  if (event.key === "Enter") isEditing = false;
  else results.links.items[0]?.focus();
});

$("#results").addEventListener("keydown", (event) => {
  if (event.key !== "ArrowUp" || event.defaultPrevented) return;
  event.preventDefault();
  searchBox.focus();
});
