// Start the page, follow the address, and keep up with the index.

import { call } from "./api.js";
import { $, count, h, notice } from "./dom.js";
import { finderIsIdle, loadProjects, showFinder } from "./finder.js";
import { place } from "./place.js";
import { SessionView } from "./session.js";

const POLL_MS = { busy: 700, idle: 10_000 };
const KEYS = [
  ["/", "search"],
  ["↑ ↓", "move through the list"],
  ["Enter", "open"],
  ["Esc", "back to the list"],
];

const stage = $("#stage");
const search = $("#query").elements.q;

let view = null;
let contents = null; // the index's fingerprint when the list was last loaded
let polling;

const welcome = () =>
  notice(
    "Choose a session, or search them all",
    h(
      "p",
      {},
      "Each opens with its transcript, its outline, and a plot of how its output changed from turn to turn.",
    ),
    h(
      "dl.keys",
      {},
      KEYS.map(([key, action]) => [h("dt", {}, h("kbd", {}, key)), h("dd", {}, action)]),
    ),
  );

function showStage({ afresh = false } = {}) {
  const { session, scope } = place();
  document.body.classList.toggle("reading", Boolean(session));
  if (afresh || !view || view.owner.session !== session || view.owner.scope !== scope) {
    view?.close();
    view = session ? new SessionView({ session, scope }) : null;
    document.title = "Akasha";
    stage.replaceChildren(view?.element ?? welcome());
  }
  view?.show();
}

async function offerUpdate() {
  const checked = view;
  if (!(await checked?.isStale()) || checked !== view || $(".update")) return;
  const reopen = () => showStage({ afresh: true });
  if (!view.isLoaded) reopen();
  else
    stage.append(
      h("button.update", { type: "button", onclick: reopen }, "This session has changed. Show it"),
    );
}

function describe({ syncing, complete, sessions, lastResult }) {
  if (syncing && !complete) return `Indexing: ${count(sessions, "session")} so far…`;
  return lastResult?.errors.join("\n") ?? "";
}

/** Follow the index. With `sync`, first have it read what is new in the logs. */
async function poll({ sync = false } = {}) {
  let pulse;
  try {
    if (sync) await call("sync", {}, { method: "POST" });
    pulse = await call("pulse");
    $("#index-state").textContent = describe(pulse);
    const known = contents;
    contents = [pulse.sessions, pulse.segments, pulse.complete].join();
    if (contents !== known) {
      if (finderIsIdle()) showFinder({ afresh: true });
      await loadProjects();
    }
    await offerUpdate();
  } catch {
    // Whatever the reader asks for next will show the error.
  }
  $("#sync").ariaBusy = String(Boolean(pulse?.syncing));
  clearTimeout(polling);
  if (!document.hidden) polling = setTimeout(poll, POLL_MS[pulse?.syncing ? "busy" : "idle"]);
}

$("#sync").addEventListener("click", () => {
  showFinder({ afresh: true });
  poll({ sync: true });
});

addEventListener("keydown", (event) => {
  if (event.isComposing || event.ctrlKey || event.metaKey || event.target.matches("input, select")) return;
  if (event.key !== "/" && event.key !== "Escape") return;
  event.preventDefault();
  if (!search.checkVisibility()) $(".back")?.click();
  ((event.key === "Escape" && $("#results [aria-current]")) || search).focus();
});

// Opening a result by keyboard moves on to what it opened.
$("#results").addEventListener(
  "click",
  (event) => event.detail === 0 && event.target.closest("li") && view?.focus(),
);

document.addEventListener("visibilitychange", () => document.hidden || poll({ sync: true }));
addEventListener("hashchange", () => {
  if (place().token) return location.reload(); // a token is taken only as the page loads
  showFinder();
  showStage();
});

showStage();
showFinder();
poll({ sync: true });
