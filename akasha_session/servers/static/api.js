// Call the route. The token leaves the address at once, and is kept for reloads and new tabs.

const ROUTE = "api/dsh-reference-session-collector";
const TOKEN_KEY = `akasha-token:${location.pathname}`;

function takeToken() {
  const query = new URLSearchParams(location.search);
  const fragment = new URLSearchParams(location.hash.slice(1));
  const given = query.get("token") ?? fragment.get("token");
  if (given) {
    fragment.delete("token");
    history.replaceState(null, "", `${location.pathname}#${fragment}`);
  }
  try {
    if (given) localStorage.setItem(TOKEN_KEY, given);
    return () => localStorage.getItem(TOKEN_KEY); // another tab may bring a newer one
  } catch {
    return () => given; // storage is blocked or full
  }
}

const token = takeToken();

const problem = (title, message) => Object.assign(new Error(message), { title });

/** Run an op on the index as it is now. Empty parameters are left out. Rejects with an error that has a `title`. */
export async function call(op, parameters = {}, { signal, method } = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  const address = `${ROUTE}?op=${op}&wait=false&${new URLSearchParams(given)}`;
  const headers = { Authorization: `Bearer ${token() ?? ""}` };
  const response = await fetch(address, { method, signal, headers }).catch(() => {
    throw problem("The server does not answer", "Check that akasha-session serve is still running.");
  });
  if (response.status === 401) {
    throw problem(
      "This page is locked",
      "Open the link that akasha-session serve printed. It carries the token.",
    );
  }
  const reply = await response.json().catch(() => ({ error: `The server replied ${response.status}.` }));
  signal?.throwIfAborted();
  if (!reply.ok) throw problem("That did not work", reply.error);
  return reply;
}
