// Call the route. The token leaves the address at once, and is kept for reloads and new tabs.

import { link, place, queryString } from "./place.js";
import { kept } from "./storage.js";
import { t } from "./words.js";

const ROUTE = "api/dsh-reference-session-collector";

// Read for each call, since another tab may bring a newer one.
const token = kept(`akasha-token:${location.pathname}`);
const given = new URLSearchParams(location.search).get("token") ?? place().token;
if (given) {
  token.set(given);
  history.replaceState(null, "", location.pathname + link({ token: null }));
}

/** Tells of each call that did not get through, with the event "outage". */
export const line = new EventTarget();

const problem = (title, message) => Object.assign(new Error(message), { title });

function outage(title, message) {
  line.dispatchEvent(new Event("outage"));
  return problem(title, message);
}

/**
 * Run an op on the index as it is now, unless `wait` is among the parameters. Empty ones are left out.
 * Reject with an error that has a `title`.
 */
export async function call(op, parameters = {}, { signal, method } = {}) {
  const address = `${ROUTE}?${queryString({ op, wait: false, ...parameters })}`;
  const headers = { Authorization: `Bearer ${token.get() ?? ""}` };
  const response = await fetch(address, { method, signal, headers }).catch((error) => {
    if (error.name === "AbortError") throw error;
    throw outage(t`The server does not answer`, t`Check that akasha-session serve is still running.`);
  });
  if (response.status === 401) {
    throw outage(
      t`This page is locked`,
      t`Open the link that akasha-session serve printed. It prints a new one each time it starts.`,
    );
  }
  const reply = await response.json().catch(() => ({ error: t`The server replied ${response.status}.` }));
  signal?.throwIfAborted();
  if (!reply.ok) throw problem(t`That did not work`, reply.error);
  return reply;
}

/** Make a task run one at a time. All who ask during a run share one more. */
export function oneAtATime(task) {
  let isRunning = false;
  let isWanted = false;
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isWanted) {
        isWanted = false;
        await task();
      }
    } finally {
      isRunning = false;
    }
  };
}
