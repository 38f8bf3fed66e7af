import type * as Full from "#engine";
import type { PlaygroundEngine } from "#plain-engine";
import type { Call, Request, Response } from "./messages";

type Extras = Pick<typeof Full, "exportFile" | "unpackProject">;

// Posting to itself lets newer asks in between two pieces of work, without a timer's delay.
const turns = new MessageChannel();
let isWorking = false;

// A large model's first run packs its weights, and cannot be stopped meanwhile. So while
// asks come quickly, as under a moving slider, and plans or runs start slowly, the values wait for a pause.
const [QUICK_ASK_MS, SLOW_PLAN_MS, SLOW_START_MS, PAUSE_MS] = [1000, 30, 100, 120];
let run = { hasStarted: false, startedSlowly: false };
let asked = { at: -Infinity, isQuick: false, isPlanned: false };
let pause: ReturnType<typeof setTimeout> | undefined;

export function respond(response: Response, transfer: Transferable[] = []): void {
  postMessage(response, { transfer });
}

function work(engine: PlaygroundEngine): void {
  const begun = performance.now();
  const reply = engine.work();
  isWorking = reply !== undefined;
  if (isWorking) {
    const cells: Uint8Array | undefined = reply.answer.Tensor?.sheet.window.cells;
    respond({ kind: "reply", reply }, cells ? [cells.buffer as ArrayBuffer] : []);
    if (reply.answer.Plan) {
      asked.isPlanned = true;
      run.hasStarted = false;
    }
    if (reply.answer.Progress && !run.hasStarted) run = { hasStarted: true, startedSlowly: performance.now() - begun > SLOW_START_MS };
    const isSlow = run.startedSlowly || performance.now() - asked.at > SLOW_PLAN_MS;
    // A click that only looks at something else needs no new run.
    const waits = reply.answer.Chip && asked.isPlanned && asked.isQuick && isSlow;
    isWorking = !waits;
    if (waits) pause = setTimeout(() => work(engine), PAUSE_MS);
    else turns.port2.postMessage(null);
  }
}

function perform(engine: PlaygroundEngine, call: Call, extras?: Extras): unknown {
  if (call.kind === "open") return engine.open(call.keys);
  if (call.kind === "export") return extras?.exportFile(engine, call.what, call.saved);
  return extras?.unpackProject(new Uint8Array(call.bytes), call.isLink, call.prefix);
}

function take(engine: PlaygroundEngine, request: Request, extras?: Extras): void {
  if (request.kind === "attach") {
    engine.attach(request.key, request.bytes);
  } else if (request.kind === "detach") {
    engine.detach(request.key);
  } else if (request.kind === "ask") {
    engine.submit(request.ask);
    asked = { at: performance.now(), isQuick: performance.now() - asked.at < QUICK_ASK_MS, isPlanned: false };
    clearTimeout(pause);
    if (!isWorking) work(engine);
  } else if (request.kind === "call") {
    try {
      respond({ kind: "outcome", id: request.id, value: perform(engine, request.call, extras) });
    } catch (fault) {
      // Rust refuses with a string. Anything else is a crash.
      if (typeof fault !== "string") throw fault;
      respond({ kind: "outcome", id: request.id, fault });
    }
  }
}

export function serve(start: (module: WebAssembly.Module) => Promise<PlaygroundEngine>, extras?: Extras): void {
  let ready: Promise<PlaygroundEngine>;
  // `reportError` turns a failure into the error event by which the page knows to start again.
  addEventListener("message", ({ data }: MessageEvent<Request>) => {
    if (data.kind === "start") ready = start(data.module);
    ready.then((engine) => take(engine, data, extras)).catch(reportError);
  });
  turns.port1.addEventListener("message", () => void ready.then(work).catch(reportError));
  turns.port1.start();
}
