// Connect DSH to the Python sidecar: its events go there, and the bar, the tools and wishes come back.
// Every decision about what to watch, say or find is made in Python.
import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";

import { Relay } from "./relay.mjs";
import { Sidecar, within } from "./sidecar.mjs";
import { steer } from "./steering.mjs";

const START_WAIT_MS = 2000;
const RUNNING = Symbol.for("akasha-session");

export async function start(ctx, config, configPath) {
  if (globalThis[RUNNING])
    return ctx.logger.warn(`akasha-session is installed twice; ${configPath} is unused`);
  const args = ["-P", "-m", "akasha_session.hosts.dsh.sidecar", configPath];
  const sidecar = new Sidecar(config.python, args);
  sidecar.on("failure", (message) => recordFailure(ctx, config.failure_file, message));
  ctx.effect(() => {
    globalThis[RUNNING] = true;
    sidecar.start();
    return () => ((globalThis[RUNNING] = false), sidecar.stop());
  });
  ctx.inject(["agents", "sessions", "systemPrompt", "tools"], (ctx) => {
    const relay = new Relay(ctx, sidecar);
    let active = true;
    let searchTool;
    ctx.effect(() => () => (active = false));
    sidecar.greeting.then((greeting) => {
      if (active && offerTools(ctx, sidecar, greeting.tools, relay)) searchTool = greeting.searchTool;
    });
    showBar(ctx, sidecar, () => searchTool);
    steer(ctx, sidecar, relay);
  });
  // Tools that turn up after the first request would cost the user their prompt cache.
  await within(START_WAIT_MS, sidecar.firstAttempt);
  // A one-shot run may have no second request, and nobody is waiting to type.
  if (ctx.get("headlessStartup")) await sidecar.firstAttempt;
}

function showBar(ctx, sidecar, searchTool) {
  // While the sidecar is away a session keeps its last bar, since any change costs tokens.
  const bars = new WeakMap();

  /** Say how this agent's model can reach the search: "direct", in "code" (PTC mode), or not at all. */
  function reach(agent, offered) {
    const name = searchTool();
    if (!name || !ctx.tools.get(name, agent)) return "none";
    const isOffered = (wanted) => offered.some((tool) => tool.name === wanted);
    return isOffered(name) ? "direct" : isOffered("run_code") ? "code" : "none";
  }

  // Passed as a variable, because DSH would read "{{" in a context's own text as a template.
  ctx.systemPrompt.variable("akasha_bar", () => "");
  ctx.systemPrompt.context({ name: "akasha:session", order: 134, text: "{{akasha_bar}}", required: true });
  ctx.on("system-prompt/assemble", async (assembly, { agent }, next) => {
    if (agent) {
      const question = { ask: "bar", sessionId: agent.session.id, reach: reach(agent, assembly.tools) };
      await sidecar.catchUp(question, (bar) => bars.set(agent.session, bar));
      assembly.variables.akasha_bar = bars.get(agent.session) ?? "";
    }
    return next();
  });
}

/** Register the tools, and tell whether DSH took them. */
function offerTools(ctx, sidecar, tools, relay) {
  const define = (tool) => ({
    ...tool,
    output: { schema: { type: "string" }, render: (_, text) => [{ type: "text", text }] },
    isConcurrencySafe: () => true,
    async execute(args, { agent, signal }) {
      await relay.flushed();
      const call = { ask: "tool", sessionId: agent?.session.id, name: tool.name, arguments: args };
      return sidecar.ask(call, signal);
    },
  });
  try {
    for (const tool of tools) ctx.tools.register(define(tool));
    return true;
  } catch (error) {
    sidecar.emit("failure", `DSH refused the tools: ${error.message}`);
    return false;
  }
}

function recordFailure(ctx, path, message) {
  ctx.logger.warn(`akasha-session: ${message}; run akasha-session doctor`);
  const record = JSON.stringify({ v: 1, ts: new Date().toISOString(), kind: "dsh-plugin-error", message });
  mkdir(dirname(path), { recursive: true, mode: 0o700 })
    .then(() => writeFile(path, record, { mode: 0o600 }))
    .catch(() => {}); // the warning above is all that is left
}
