// Keep in touch with the server: say when it is gone, carry on when it is back, and notice what is new.

import { call, line } from "./api.js";
import { $, h } from "./dom.js";
import { count, t } from "./words.js";

const PATIENCE_MS = 6000; // the server itself waits up to 2 s for the logs
const PAUSE_MS = { least: 1500, most: 10_000 };
const PAUSE_PER_WORK = 10; // so that an open page keeps the server busy for a small share of the time

function describe({ syncing, complete, sessions, lastResult }) {
  if (syncing && !complete) return t`Indexing: ${count(sessions, "session")} so far…`;
  return lastResult?.errors.join("\n") ?? "";
}

export class Pulse {
  #onChange;
  #revision = null;
  #timer;
  #isBeating = false;
  #isBroken = false;

  /** `onChange` is called when the index has changed, and when the server is back. */
  constructor(onChange) {
    this.#onChange = onChange;
    line.addEventListener("outage", () => {
      if (this.#isBroken) return;
      this.#isBroken = true;
      this.#beat();
    });
    document.addEventListener("visibilitychange", () => document.hidden || this.sync());
  }

  /** Have the logs read, also by a server that does so only when asked. */
  async sync() {
    this.#revision = null;
    call("sync", {}, { method: "POST" }).then(() => this.#beat(), console.warn);
    await this.#beat();
  }

  async #beat() {
    if (this.#isBeating) return;
    this.#isBeating = true;
    clearTimeout(this.#timer);
    const start = performance.now();
    let pause = PAUSE_MS.least;
    try {
      const pulse = await call("pulse", { wait: true }, { signal: AbortSignal.timeout(PATIENCE_MS) });
      if (pulse.complete) pause = Math.max(pause, PAUSE_PER_WORK * (performance.now() - start));
      this.#take(pulse);
    } catch (error) {
      this.#isBroken = true;
      this.#alert(error);
    }
    this.#isBeating = false;
    if (!document.hidden) this.#timer = setTimeout(() => this.#beat(), Math.min(pause, PAUSE_MS.most));
  }

  #take(pulse) {
    const revision = `${pulse.revision} ${pulse.complete}`;
    const wasBroken = this.#isBroken;
    this.#isBroken = false;
    $("#outage").replaceChildren();
    $("#index-state").textContent = describe(pulse);
    if (wasBroken) for (const button of document.querySelectorAll(".retry")) button.click();
    if (wasBroken || revision !== this.#revision) this.#onChange();
    this.#revision = revision;
  }

  #alert({ title = t`The server does not answer`, message }) {
    const words = h("p", {}, h("strong", {}, title), `${message} ${t`This page keeps trying.`}`);
    if (!words.isEqualNode($("#outage p"))) $("#outage").replaceChildren(words); // or it is read out again
  }
}
