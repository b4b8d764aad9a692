// Carry out what the Python plugins ask for: add a reminder, ask the model again, refuse a call, stop a turn.
import { randomUUID } from "node:crypto";

import { within } from "./sidecar.mjs";

/** For the way to Python and back, on top of the time that it allows itself for a reminder. */
const TRAVEL_MS = 25;
const LOOP_CODE = "AKASHA_LOOP";

export function steer(ctx, sidecar, relay) {
  const { turns } = relay;
  // An answer that comes late must not touch the next turn.
  const during = (act) => (wish) => {
    const agent = ctx.agents.get(wish.sessionId);
    const turn = agent && turns.get(agent.session);
    if (turn && turn.number === wish.turn) act(wish, turn, agent);
  };
  const listeners = {
    cancel: during(({ reason, note, attemptId }, turn, agent) => {
      // A retry that loops as well is dropped like the first try, and only then is the turn stopped.
      if (attemptId === turn.attemptId && (note || turn.isRetry)) turn.cut = { reason, note };
      else if (!note) stop(agent, reason);
    }),
    refuse: during(({ callId, reason }, turn) => turn.refusals.set(callId, reason)),
  };
  for (const [wish, listener] of Object.entries(listeners))
    ctx.effect(() => (sidecar.on(wish, listener), () => sidecar.off(wish, listener)));

  // DSH leaves a failed request out of the history, and lets a plugin have it made again.
  async function* cuttable(stream, turn) {
    for await (const chunk of stream) {
      if (chunk.type === "finish") await sidecar.catchUp();
      if (turn.cut) break;
      yield chunk;
      if (chunk.type === "finish") turn.attemptId = null; // too late to cut
    }
    if (!turn.cut) return;
    const failure = { code: LOOP_CODE, message: turn.cut.reason };
    yield { type: "finish", reason: { kind: "error", failure } };
  }
  ctx.on("llm/stream", ({ sessionId, purpose }, next) => {
    const turn = sessionId && !purpose && turns.get(ctx.sessions.get(sessionId));
    return turn ? cuttable(next(), turn) : next();
  });

  ctx.on("tools/pre-execute", async ({ agent, callId }, next) => {
    const turn = agent && turns.get(agent.session);
    if (turn) await sidecar.catchUp();
    const reason = turn && turn.refusals.get(callId);
    if (!reason) return next();
    turn.refusals.delete(callId);
    return { kind: "deny", reason };
  });

  const reminders = new Reminders(sidecar, relay);
  // First among the listeners, so that `next` includes a compaction.
  ctx.on(
    "agent/pre-step",
    async ({ agent, step }, next) => {
      const decision = await next();
      // With nothing to send DSH ends the turn, and a reminder must not prolong it.
      if (decision.kind !== "enter" || (step === 1 && !decision.messages.length)) return decision;
      relay.promptsAhead(agent.session, decision.messages);
      const reminder = await reminders.take(agent.session);
      return reminder ? { ...decision, messages: [...decision.messages, message(reminder)] } : decision;
    },
    { prepend: true },
  );
  ctx.on(
    "agent/request-error",
    async ({ agent, failure }, next) => {
      const { reason, note } = (failure.code === LOOP_CODE && turns.get(agent.session)?.cut) || {};
      if (reason && !note) return stop(agent, reason);
      const action = note ? { kind: "retry" } : await next();
      if (action?.kind !== "retry") return action;
      // A retry has no step of its own, and may follow a compaction.
      for (const text of [await reminders.take(agent.session), note].filter(Boolean))
        agent.session.append("user/message", message(text), { surfaceOp: "append" });
      return action;
    },
    { prepend: true },
  );
}

class Reminders {
  #sidecar;
  #relay;
  /** Each session's open question. A reminder is given only once, so a late one waits for the next request. */
  #asked = new WeakMap();

  constructor(sidecar, relay) {
    this.#sidecar = sidecar;
    this.#relay = relay;
  }

  async take(session) {
    if (!this.#sidecar.isPrompt) return "";
    const { usual, afterCompaction } = (await this.#sidecar.greeting).reminderWaitMs;
    const compaction = this.#relay.takeCompaction(session);
    const answer = Promise.all([this.#asked.get(session), this.#ask(session, compaction)]).then((texts) =>
      texts.filter(Boolean).join("\n\n"),
    );
    this.#asked.set(session, answer);
    if (!(await within((compaction ? afterCompaction : usual) + TRAVEL_MS, answer))) return "";
    this.#asked.delete(session);
    return answer;
  }

  async #ask(session, compaction) {
    await compaction;
    return this.#sidecar.ask({ ask: "reminder", sessionId: session.id }).catch(() => "");
  }
}

function stop(agent, reason) {
  agent.cancel({ kind: "hook", reason }, { keepInbox: true });
}

/** Its source keeps the message out of the index, which takes only what a person said. */
function message(text) {
  const source = { kind: "akasha-session", form: "notice", summary: "akasha-session" };
  return { id: randomUUID(), role: "user", content: [{ type: "text", text }], source };
}
