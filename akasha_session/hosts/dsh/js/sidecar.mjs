// Keep the Python sidecar running, and exchange lines of JSON with it, without ever blocking the host.
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { createInterface } from "node:readline";

const BATCH_MS = 20;
const MAX_UNSENT_CHARS = 8 << 20;
const CATCH_UP_MS = 250;
const HUNG_MS = 30_000;
const STOP_WAIT_MS = 750;
const FIRST_RESTART_MS = 500;
const LAST_RESTART_MS = 60_000;
const UNAVAILABLE =
  "akasha-session is not running just now. If this lasts, `akasha-session doctor` says why.";

/** Wait for a promise to settle, and tell whether it did in time. */
export function within(ms, promise) {
  return new Promise((resolve) => {
    // If the host itself was busy, timers run before input is read: look at the input once more.
    const timer = setTimeout(() => setImmediate(resolve, false), ms);
    const settled = () => (clearTimeout(timer), resolve(true));
    Promise.resolve(promise).then(settled, settled);
  });
}

/** Emits "ready", "cancel", "refuse" and "failure". */
export class Sidecar extends EventEmitter {
  ready = false;
  /** The first "ready" message, however many starts it takes. */
  greeting = once(this, "ready").then(([message]) => message);
  firstAttempt = Promise.race([this.greeting, once(this, "failure")]);

  #command;
  #args;
  #child = null;
  #batch = "";
  #questions = new Map();
  #lastId = 0;
  #isOverdue = false;
  #restartMs = FIRST_RESTART_MS;
  #restartTimer;

  constructor(command, args) {
    super();
    this.#command = command;
    this.#args = args;
  }

  start() {
    const startedAt = performance.now();
    let child = null;
    const failed = (why) => {
      if (child !== this.#child) return;
      this.#letGo()?.kill("SIGKILL");
      if (performance.now() - startedAt > LAST_RESTART_MS) this.#restartMs = FIRST_RESTART_MS;
      this.#restartTimer = setTimeout(() => this.start(), this.#restartMs).unref();
      this.#restartMs = Math.min(2 * this.#restartMs, LAST_RESTART_MS);
      this.emit("failure", `the sidecar ${why}`);
    };
    try {
      child = spawn(this.#command, this.#args, { stdio: ["pipe", "pipe", "ignore"], windowsHide: true });
      this.#child = child;
      child.on("error", (error) => failed(`could not start: ${error.message}`));
      child.on("exit", (status, signal) => failed(`ended with ${signal ?? `status ${status}`}`));
      child.on("hung", () => failed(`gave no answer for ${HUNG_MS / 1000} s`));
      child.stdin.on("error", () => {}); // "exit" follows
      createInterface({ input: child.stdout }).on(
        "line",
        (line) => child === this.#child && this.#receive(line),
      );
    } catch (error) {
      failed(`could not start: ${error.message}`);
    }
    setTimeout(() => this.ready || child?.emit("hung"), HUNG_MS).unref();
  }

  /** Close the sidecar's input. It indexes what is left and ends, if need be after the host has gone. */
  async stop() {
    clearTimeout(this.#restartTimer);
    const child = this.#child;
    if (!child) return;
    const isStuck = !this.ready || this.#questions.size > 0;
    this.#flush();
    this.#letGo().stdin.end();
    if (await within(STOP_WAIT_MS, once(child, "exit"))) return;
    if (isStuck) child.kill("SIGKILL");
    child.stdout.destroy();
    child.unref();
  }

  /** Whether it is running, and has not just kept the host waiting. */
  get isPrompt() {
    return this.ready && !this.#isOverdue;
  }

  /** Wait briefly until it has dealt with all messages so far. `use` gets the answer, however late. */
  async catchUp(question = { ask: "nothing" }, use = undefined) {
    if (!this.isPrompt) return;
    const answered = this.ask(question).then(use);
    if (await within(CATCH_UP_MS, answered)) return;
    this.#isOverdue = true; // nothing else waits until it has caught up
    answered.catch(() => {}).then(() => (this.#isOverdue = false));
  }

  /** Queue a message. An event is dropped if the sidecar is away or far behind: the log has what matters. */
  send(message) {
    if (!this.#child) return;
    if (this.#child.stdin.writableLength + this.#batch.length > MAX_UNSENT_CHARS && !message.ask) return;
    if (!this.#batch) setTimeout(() => this.#flush(), BATCH_MS).unref();
    this.#batch += `${JSON.stringify(message)}\n`;
  }

  /** Send a question behind all earlier messages, and wait for its answer. */
  ask(question, signal) {
    const child = this.#child;
    if (!child) return Promise.reject(new Error(UNAVAILABLE));
    const id = ++this.#lastId;
    this.send({ ...question, id });
    this.#flush();
    const hung = setTimeout(() => child.emit("hung"), HUNG_MS).unref();
    return new Promise((resolve, reject) => {
      const abort = () => reject(signal.reason);
      signal?.addEventListener("abort", abort);
      this.#questions.set(id, ({ text, error }) => {
        clearTimeout(hung);
        signal?.removeEventListener("abort", abort);
        this.#questions.delete(id);
        error === undefined ? resolve(text) : reject(new Error(error));
      });
    });
  }

  #flush() {
    if (this.#batch) this.#child.stdin.write(this.#batch);
    this.#batch = "";
  }

  #receive(line) {
    try {
      const message = JSON.parse(line);
      if (message.type === "ready") this.ready = true;
      if (message.type === "answer") this.#questions.get(message.id)?.(message);
      else this.emit(message.type, message);
    } catch {
      // Noise from Python's start-up, or a cancellation that DSH refused: neither may reach the host.
    }
  }

  #letGo() {
    const child = this.#child;
    this.#child = null;
    this.#batch = "";
    this.ready = false;
    for (const settle of this.#questions.values()) settle({ error: UNAVAILABLE });
    return child;
  }
}
