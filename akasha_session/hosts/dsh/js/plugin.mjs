// Relay DSH's events to the Python sidecar, and its bar, tools and cancellations back.
// Every decision about what to watch, say or find is made in Python.
import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";

import { Sidecar, within } from "./sidecar.mjs";

const START_WAIT_MS = 2000;
const BAR_WAIT_MS = 250;
const FLUSH_WAIT_MS = 1000;

export async function start(ctx, config, configPath) {
  const args = ["-P", "-m", "akasha_session.hosts.dsh.sidecar", configPath];
  const sidecar = new Sidecar(config.python, args);
  sidecar.on("failure", (message) => recordFailure(ctx, config.failure_file, message));
  ctx.effect(() => {
    sidecar.start();
    return () => sidecar.stop();
  });
  ctx.inject(["agents", "sessions", "systemPrompt", "tools"], (ctx) => {
    const flushes = new Set();
    relayEvents(ctx, sidecar, flushes);
    showBar(ctx, sidecar);
    let active = true;
    ctx.effect(() => () => (active = false));
    sidecar.greeting.then(({ tools }) => active && offerTools(ctx, sidecar, tools, flushes));
  });
  // Tools that turn up after the first request would cost the user their prompt cache.
  await within(START_WAIT_MS, sidecar.firstAttempt);
}

function relayEvents(ctx, sidecar, flushes) {
  const openTurns = new WeakMap();
  const relay = (on, session, fields) =>
    sidecar.send({ on, sessionId: session.id, turn: openTurns.get(session), ...fields });

  ctx.on("session/created", (session) => relay("session/created", session, { cwd: session.header.cwd }));
  ctx.on("session/event", (session, event) => {
    if (event.type === "turn/start") openTurns.set(session, event.data.turn);
    if (event.type === "turn/end") openTurns.delete(session);
    // These two fields are over half of all bytes, and nothing reads them live.
    const data = { ...event.data, stream: undefined, meta: undefined };
    relay("session/event", session, { event: { ...event, data } });
  });
  ctx.on("agent/assistant-stream", ({ agent, frame }) =>
    relay("agent/assistant-stream", agent.session, { frame }),
  );
  ctx.on("agent/turn-stopping", ({ agent, turn }) => relay("agent/turn-stopping", agent.session, { turn }));
  ctx.on("agent/status", ({ agent, status }) => {
    if (status !== "idle") return;
    // Idle is the cue to index, and the turn's last rows are not on disk yet.
    const flush = within(FLUSH_WAIT_MS, ctx.sessions.flush(agent.session)).then(() => {
      flushes.delete(flush);
      relay("agent/status", agent.session, { status });
    });
    flushes.add(flush);
  });

  const cancel = ({ sessionId, turn, reason }) => {
    const agent = ctx.agents.get(sessionId);
    // An answer that comes late must not stop the next turn.
    if (agent && openTurns.get(agent.session) === turn)
      agent.cancel({ kind: "hook", reason }, { keepInbox: true });
  };
  ctx.effect(() => {
    sidecar.on("cancel", cancel);
    return () => sidecar.off("cancel", cancel);
  });
}

function showBar(ctx, sidecar) {
  // While the sidecar is away a session keeps its last bar, since any change costs tokens.
  const bars = new WeakMap();
  let overdue = false;

  async function refresh(session) {
    if (!sidecar.ready || overdue) return;
    const answered = sidecar.ask({ ask: "bar", sessionId: session.id }).then((bar) => bars.set(session, bar));
    if (await within(BAR_WAIT_MS, answered)) return;
    overdue = true; // no other step waits until it has caught up
    answered.catch(() => {}).then(() => (overdue = false));
  }

  // Passed as a variable, because DSH would read "{{" in a context's own text as a template.
  ctx.systemPrompt.variable("akasha_bar", () => "");
  ctx.systemPrompt.context({ name: "akasha:session", order: 134, text: "{{akasha_bar}}", required: true });
  ctx.on("system-prompt/assemble", async (assembly, { agent }, next) => {
    if (agent) {
      await refresh(agent.session);
      assembly.variables.akasha_bar = bars.get(agent.session) ?? "";
    }
    return next();
  });
}

function offerTools(ctx, sidecar, tools, flushes) {
  const define = (tool) => ({
    ...tool,
    output: { schema: { type: "string" }, render: (_, text) => [{ type: "text", text }] },
    isConcurrencySafe: () => true,
    async execute(args, { agent, signal }) {
      await Promise.all(flushes);
      const call = { ask: "tool", sessionId: agent?.session.id, name: tool.name, arguments: args };
      return sidecar.ask(call, signal);
    },
  });
  try {
    for (const tool of tools) ctx.tools.register(define(tool));
  } catch (error) {
    sidecar.emit("failure", `DSH refused the tools: ${error.message}`);
    sidecar.restartWith("--no-tools"); // so that the bar does not name one
  }
}

function recordFailure(ctx, path, message) {
  ctx.logger.warn(`akasha-session: ${message}; run akasha-session doctor`);
  const record = JSON.stringify({ v: 1, ts: new Date().toISOString(), kind: "dsh-plugin-error", message });
  mkdir(dirname(path), { recursive: true, mode: 0o700 })
    .then(() => writeFile(path, record, { mode: 0o600 }))
    .catch(() => {}); // the warning above is all that is left
}
