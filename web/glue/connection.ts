import type { Call, Request, Response } from "./messages";
import type { Engine } from "./site";

interface Listener {
  onReply(reply: unknown): void;
  onCrash(cause?: string): void;
  /** An attachment's bytes, if they can be had. */
  read(key: string): Promise<ArrayBuffer | undefined>;
}

const LONGEST_HOLD_MS = 50;

/** One engine, from its start to its end. Requests reach it in order, each after the files that it needs. */
export class Connection {
  /** The engine, and then any helpers. */
  private readonly workers: Worker[] = [];
  private isEnded = false;
  private readonly held: unknown[] = [];
  private queue: Promise<void>;
  private readonly attached = new Set<string>();
  private readonly calls: ((PromiseWithResolvers<unknown> & { keys: string[] }) | undefined)[] = [];

  constructor(engine: Promise<Engine>, private readonly listener: Listener) {
    this.queue = engine.then((loaded) => this.start(loaded)).catch((fault: Error) => this.crash(fault.message));
  }

  private start(engine: Engine): void {
    if (this.isEnded) return;
    this.spawn(engine, "engine").addEventListener("message", ({ data }: MessageEvent<Response>) => {
      if (data.kind === "reply") return this.hold(data.reply);
      if (data.kind === "hire") return this.hire(engine, data.count, data.memory);
      this.deliver();
      if (data.fault === undefined) this.calls[data.id]?.resolve(data.value);
      else this.calls[data.id]?.reject(new Error(data.fault));
      this.calls[data.id] = undefined;
    });
    this.post({ kind: "start", module: engine.module });
  }

  private spawn({ script }: Engine, name: "engine" | "helper"): Worker {
    const worker = new Worker(script, { name });
    worker.addEventListener("error", (event) => {
      event.preventDefault();
      // A script that cannot be fetched gives a plain event, and one that throws gives an ErrorEvent.
      this.crash(event instanceof ErrorEvent ? undefined : `its script, ${String(script).split("/").at(-1)}, could not be fetched`);
    });
    this.workers.push(worker);
    return worker;
  }

  private hire(engine: Engine, count: number, memory: WebAssembly.Memory): void {
    const request: Request = { kind: "help", module: engine.module, memory };
    while (this.workers.length <= count && !this.isEnded) this.spawn(engine, "helper").postMessage(request);
  }

  /** Replies that come within one frame are drawn once. A hidden page has no frames. */
  private hold(reply: unknown): void {
    if (this.held.push(reply) > 1) return;
    requestAnimationFrame(() => this.deliver());
    setTimeout(() => this.deliver(), LONGEST_HOLD_MS);
  }

  private deliver(): void {
    for (const reply of this.held.splice(0)) if (!this.isEnded) this.listener.onReply(reply);
  }

  private crash(cause?: string): void {
    this.deliver();
    if (!this.isEnded) this.listener.onCrash(cause);
  }

  private post(request: Request, transfer: Transferable[] = []): void {
    this.workers[0]?.postMessage(request, transfer);
  }

  end(cause = "the engine stopped before it was done"): void {
    this.isEnded = true;
    for (const worker of this.workers) worker.terminate();
    for (const call of this.calls.splice(0)) call?.reject(new Error(cause));
  }

  send(request: Request, keys: string[]): void {
    this.queue = this.queue.then(async () => {
      // A model that has been closed would otherwise keep its weights in the worker.
      for (const key of this.attached) {
        if (request.kind !== "ask" || keys.includes(key) || this.calls.some((call) => call?.keys.includes(key))) continue;
        this.post({ kind: "detach", key });
        this.attached.delete(key);
      }
      for (const key of keys.filter((wanted) => !this.attached.has(wanted) && !this.isEnded)) {
        const bytes = await this.listener.read(key);
        if (bytes === undefined) continue;
        this.post({ kind: "attach", key, bytes }, [bytes]);
        this.attached.add(key);
      }
      this.post(request);
    });
  }

  call(call: Call, keys: string[]): Promise<unknown> {
    const outcome = { ...Promise.withResolvers<unknown>(), keys };
    this.send({ kind: "call", id: this.calls.push(outcome) - 1, call }, keys);
    return outcome.promise;
  }
}
