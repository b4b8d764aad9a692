// Start the page, follow the address, and hand out the keys.

import { $ } from "./dom.js";
import { refreshFinder, searchBox, showFinder } from "./finder.js";
import { Overview } from "./overview.js";
import { isListStep, place } from "./place.js";
import { Pulse } from "./pulse.js";
import { SessionView } from "./session.js";
import { switchLanguage, translatePage } from "./words.js";

let view = null;

function show(from = location.href) {
  const { session, scope, view: named } = place();
  document.body.classList.toggle("reading", Boolean(session || named));
  showFinder();
  if (!view || view.owner?.session !== session || view.owner?.scope !== (session && scope)) {
    const hadFocus = view?.element.contains(document.activeElement);
    view?.close();
    view = session ? new SessionView({ session, scope }) : new Overview();
    document.title = "Akasha";
    $("#stage").replaceChildren(view.element);
    if (hadFocus) view.focus();
  }
  view.show({ staysPut: isListStep(from) });
}

function backToList(key) {
  if (key !== "/" && key !== "Escape") return false;
  if (!searchBox.checkVisibility()) $(".back").click();
  ((key === "Escape" && $("#results [aria-current]")) || searchBox).focus();
  return true;
}

addEventListener("keydown", (event) => {
  const isTaken = event.defaultPrevented || event.isComposing || event.target.matches("input, select");
  if (isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
  if (view.press?.(event.key) || backToList(event.key)) event.preventDefault();
});

// Opening a result by keyboard moves on to what it opened.
$("#results").addEventListener(
  "click",
  (event) => event.target.matches("li > :focus-visible") && view.focus(),
);

// A token is taken only as the page loads.
addEventListener("hashchange", ({ oldURL }) => (place().token ? location.reload() : show(oldURL)));

const pulse = new Pulse(() => {
  refreshFinder().catch(console.warn);
  view.refresh();
});

$("#sync").addEventListener("click", () => pulse.sync());
$("#language").addEventListener("click", switchLanguage);

translatePage();
show();
pulse.sync();
