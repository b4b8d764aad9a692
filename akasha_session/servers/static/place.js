// All that the page shows follows from the address's fragment, so every view can be linked and reloaded.

const NO_TARGET = { seq: null, kind: null, mark: null };

/** The fields that say which part of which session is open. The others are the search form's. */
export const NO_SESSION = { session: null, scope: null, turn: null, ...NO_TARGET };

export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** Give the link to this place with some fields changed; null or "" removes one. */
export function link(changes) {
  const fields = Object.entries({ ...place(), ...changes }).filter(
    ([, value]) => value != null && value !== "",
  );
  return `#${new URLSearchParams(fields)}`;
}

export const sessionLink = (session, scope, within = {}) =>
  link({ ...NO_SESSION, session, scope, ...within });

export const turnLink = (turn, target = {}) => link({ turn, ...NO_TARGET, ...target });

/** Follow a link, even one to where we are: the reader may have scrolled away. */
export function go(address) {
  if (address !== location.hash) history.pushState(null, "", address);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** Bring the address up to date with what is on the screen already. */
export const note = (address) => history.replaceState(null, "", address);

/** Make the attributes of an anchor whose target is worked out again when it is used. */
export function anchor(target) {
  const refresh = (event) => event.currentTarget.setAttribute("href", target());
  const follow = (event) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(target());
  };
  return { href: target(), onpointerdown: refresh, onfocus: refresh, onclick: follow };
}
