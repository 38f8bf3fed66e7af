import init, { start } from "#page";
import { Browser } from "./browser";
import { EngineLink, linkAsFile } from "./link";
import { Shelf } from "./shelf";
import { compile, type Engine, fetchWhole, once, SITE } from "./site";

const engine = (script: string, module: string): (() => Promise<Engine>) => once(async () => ({ script: new URL(script, SITE), module: await compile(module) }));
const plain = engine("app/worker.js", "app/engine_bg.wasm");
/** Whether the site was built with `--threads`. The bundler fills it in. */
declare const HAS_THREADS: boolean;
const canShareMemory = HAS_THREADS && crossOriginIsolated;
const full = canShareMemory ? engine("app/threaded-worker.js", "app/threaded_bg.wasm") : engine("app/full-worker.js", "pkg/tilescope_bg.wasm");
/** `tilescope view` serves its project beside the page. */
const isServed = (): boolean => location.hash === "#served";
const isShared = isServed() || linkAsFile(location.href) !== undefined;
// It starts now, so that the two modules download together. A failure is reported when it is needed.
(isShared ? full : plain)().catch(() => {});

const link = new EngineLink((isFull) => (isFull ? full : plain)(), isShared);
const shelf = new Shelf(link.files);
// If storage is denied, the first attempt to save says so.
const [saved] = await Promise.all([shelf.restore().catch(() => undefined), init({ module_or_path: compile("app/page_bg.wasm") })]);

start(link, new Browser(SITE.href), shelf, saved, (open: (files: File[]) => Promise<boolean>) => {
  const follow = async (): Promise<void> => {
    const file = isServed() ? new File([await (await fetchWhole("served.tilescope")).blob()], "served.tilescope") : linkAsFile(location.href);
    if (file === undefined || !(await open([file]))) return;
    // Until it is saved, the address is its only copy. After that, a reload must bring back the changes made since.
    shelf.onNewWork = () => history.replaceState(null, "", location.pathname + location.search);
  };
  addEventListener("hashchange", () => void follow());
  void follow();
});

// What is half typed in a field is taken, and the browser asks before it leaves, which gives the time to save it.
addEventListener("beforeunload", (event) => {
  const field = document.querySelector("[data-draft]");
  if (field === null) return;
  field.dispatchEvent(new Event("change", { bubbles: true }));
  event.preventDefault();
});
