// The full engine with threads. Each helper runs this script too.
import init, { exportFile, fullEngine, help, startPool, unpackProject } from "#threaded-engine";
import type { Request } from "./messages";
import { respond, serve } from "./serve";

/** Steps are short, so more would mostly wait for each other. */
const MOST_THREADS = 8;

async function start(module: WebAssembly.Module): Promise<ReturnType<typeof fullEngine>> {
  const { memory } = await init({ module_or_path: module });
  const count = Math.min(navigator.hardwareConcurrency, MOST_THREADS) - 1;
  // The page starts the helpers, since this worker could not hear of a failure while it waits for them.
  respond({ kind: "hire", count, memory });
  startPool(count);
  return fullEngine();
}

if (self.name === "helper") {
  addEventListener("message", ({ data }: MessageEvent<Request>) => {
    if (data.kind === "help") init({ module_or_path: data.module, memory: data.memory }).then(help).catch(reportError);
  });
} else {
  serve(start, { exportFile, unpackProject });
}
