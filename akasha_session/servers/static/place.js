// All that the page shows follows from the address's fragment, so every view can be linked and reloaded.

const NO_TARGET = { seq: null, kind: null, mark: null, near: null };

/** The fields that say what the right pane shows. The others are the search form's. */
export const NO_SESSION = { view: null, session: null, scope: null, turn: null, ...NO_TARGET };

// A session's id may hold half of a surrogate pair, which URLSearchParams would replace. It gets the three
// bytes that UTF-8 would give it.
const HALF = /(\p{Cs})/u;
const ENCODED_HALF = /(%ED%[AB][\dA-F]%[89AB][\dA-F])/i;

const convert = (text, pattern, other, match) =>
  text
    .split(pattern)
    .map((part, at) => (at % 2 ? match : other)(part))
    .join("");

const encode = (text) =>
  convert(text, HALF, encodeURIComponent, (half) =>
    encodeURIComponent(String.fromCharCode(half.charCodeAt() - 0x1000)).replace("%EC", "%ED"),
  );

const decode = (text) =>
  convert(
    text,
    ENCODED_HALF,
    (part) => new URLSearchParams(`=${part}`).get(""),
    (bytes) => String.fromCharCode(decodeURIComponent(`%EC${bytes.slice(3)}`).charCodeAt() + 0x1000),
  );

export function place(address = location.href) {
  const fields = [...new URL(address).hash.matchAll(/(\w+)=([^&]+)/g)];
  return Object.fromEntries(fields.map(([, name, value]) => [name, decode(value)]));
}

/** Write fields for an address, but for those that are null or "". */
export const queryString = (fields) =>
  Object.entries(fields)
    .filter(([, value]) => value != null && value !== "")
    .map(([name, value]) => `${name}=${encode(String(value))}`)
    .join("&");

/** Give the link to this place with some fields changed; null or "" removes one. */
export const link = (changes) => `#${queryString({ ...place(), ...changes })}`;

export const sessionLink = ({ session_id: session, scope }, within = {}) =>
  link({ ...NO_SESSION, session, scope, ...within });

export const turnLink = (turn, target = {}) => link({ turn, ...NO_TARGET, ...target });

/** Give the fields that lead to where a loop begins. */
export const atLoop = ({ turn, seq, segment, excerpt }) => ({ turn, seq, kind: segment, near: excerpt });

export const atSummary = ({ turn, seq }) => ({ turn, seq, kind: "summary" });

/** Add a step for the Back button, to what is on the screen already. */
export function push(address) {
  if (address !== (location.hash || "#")) history.pushState(history.state, "", address);
}

/** Follow a link, even one to where we are: the reader may have scrolled away. */
export function go(address) {
  const oldURL = location.href;
  push(address);
  dispatchEvent(new HashChangeEvent("hashchange", { oldURL }));
}

/** Tell whether the step from an address to this one changed the list alone. */
export function isListStep(from) {
  const [before, now] = [place(from), place()];
  return from !== location.href && Object.keys(NO_SESSION).every((name) => before[name] === now[name]);
}

/** Bring the address up to date with what is on the screen already. */
export const note = (address) => history.replaceState(history.state, "", address);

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
