// Pass DSH's events on to the sidecar, and keep track of each session's open turn.
import { within } from "./sidecar.mjs";

const FLUSH_WAIT_MS = 1000;
const SPOKEN = new Set(["user", "model", "tool"]);

export class Relay {
  /** Maps a session to its open turn. */
  turns = new WeakMap();

  #ctx;
  #sidecar;
  #flushes = new Set();
  #compactions = new WeakMap();

  constructor(ctx, sidecar) {
    this.#ctx = ctx;
    this.#sidecar = sidecar;
    ctx.on("session/created", (session) => {
      const { cwd, parentSession, origin } = session.header;
      this.#send("session/created", session, { cwd, parent: parentSession, subagent: origin === "subagent" });
    });
    ctx.on("session/event", (session, event) => this.#onEvent(session, event));
    ctx.on("agent/assistant-stream", ({ agent, frame }) => {
      const turn = frame.type === "start" && this.turns.get(agent.session);
      if (turn) Object.assign(turn, { attemptId: frame.attemptId, isRetry: !!turn.cut, cut: undefined });
      this.#send("agent/assistant-stream", agent.session, { frame });
    });
    ctx.on("agent/turn-stopping", ({ agent, turn }) =>
      this.#send("agent/turn-stopping", agent.session, { turn }),
    );
    ctx.on("agent/status", ({ agent: { session }, status }) => {
      // Idle is the cue to index, and the turn's last rows are not on disk yet.
      if (status === "idle") this.#flush(session).then(() => this.#send("agent/status", session, { status }));
    });
  }

  /** Wait until the turns that have ended are on disk. */
  flushed() {
    return Promise.all(this.#flushes);
  }

  /** Pass on a step's prompts now. DSH logs them only after the last moment to add a reminder. */
  promptsAhead(session, messages) {
    const turn = this.turns.get(session);
    for (const data of turn ? messages.filter(({ source }) => source.kind === "user") : []) {
      this.#onEvent(session, { type: "user/message", data });
      turn.sentAhead.add(data.id);
    }
  }

  /** If there was a compaction since the last call, give a promise that its rows are on disk. */
  takeCompaction(session) {
    const compaction = this.#compactions.get(session);
    this.#compactions.delete(session);
    return compaction;
  }

  #onEvent(session, event) {
    // These two fields are over half of all bytes, and nothing reads them live.
    const data = { ...event.data, stream: undefined, meta: undefined };
    const fields = { event: { ...event, data } };
    if (event.type === "turn/start")
      this.turns.set(session, { number: data.turn, refusals: new Map(), sentAhead: new Set() });
    if (event.type === "turn/end") this.turns.delete(session);
    if (event.type === "user/message" && this.turns.get(session)?.sentAhead.delete(data.id)) return;
    if (event.type === "compaction/end" && !data.error) {
      fields.compaction = compactionOf(session);
      this.#compactions.set(session, this.#flush(session));
    }
    this.#send("session/event", session, fields);
  }

  #flush(session) {
    // Not at once: DSH may still be telling its other listeners, such as the log's, of this event.
    const written = Promise.resolve().then(() => this.#ctx.sessions.flush(session));
    const flush = within(FLUSH_WAIT_MS, written).then(() => this.#flushes.delete(flush));
    this.#flushes.add(flush);
    return flush;
  }

  #send(on, session, fields) {
    this.#sidecar.send({ on, sessionId: session.id, turn: this.turns.get(session)?.number, ...fields });
  }
}

/** Give the summary that the model now sees, and the number of messages that stayed after it. */
function compactionOf(session) {
  const messages = session.deriveMessages();
  const at = messages.findLastIndex(({ source }) => source.kind === "compact-checkpoint");
  const summary = (messages[at]?.content ?? []).map(({ text }) => text).join("\n");
  return { summary, kept: messages.slice(at + 1).filter(({ source }) => SPOKEN.has(source.kind)).length };
}
