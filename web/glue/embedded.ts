import init, { Figure } from "#page";
import base from "../../static/styles/base.css";
import figure from "../../static/styles/figure.css";
import layout from "../../static/styles/layout.css";
import panes from "../../static/styles/panes.css";
import { Browser } from "./browser";
import { EngineLink, linkAsFile } from "./link";
import { compile, type Engine, fetchWhole, once, SITE } from "./site";

// A worker's script must be of the page's own origin, and a blob is.
const engine = once(async (): Promise<Engine> => {
  const [script, module] = await Promise.all([fetchWhole(new URL("app/full-worker.js", SITE)).then((found) => found.text()), compile("pkg/tilescope_bg.wasm")]);
  return { script: URL.createObjectURL(new Blob([script], { type: "text/javascript" })), module };
});
const page = once(() => init({ module_or_path: compile("app/page_bg.wasm") }));
const sheet = new CSSStyleSheet();
sheet.replaceSync(base + layout + panes + figure);

async function fetchFile(address: string): Promise<File> {
  try {
    const url = new URL(address, document.baseURI);
    const response = await fetchWhole(url).catch((fault: Error) => {
      const advice = url.origin === location.origin ? "" : ", or does not allow this page to read it (CORS)";
      throw fault instanceof TypeError ? new Error(`its server cannot be reached${advice}`) : fault;
    });
    if (response.headers.get("Content-Type")?.startsWith("text/html")) throw new Error("the server sent a web page in its place");
    return new File([await response.blob()], decodeURIComponent(url.pathname.split("/").at(-1) ?? ""));
  } catch (fault) {
    throw new Error(`\`${address}\` could not be loaded: ${(fault as Error).message}`, { cause: fault });
  }
}

type Attributes = Record<string, string | undefined>;

/** `embed.html` gives its query under a prefix, so that no address can set `onclick` or `style`. */
function attributesOf(host: HTMLElement): Attributes {
  return Object.fromEntries([...host.attributes].map(({ name, value }) => [name.replace(/^query-/, ""), value]));
}

async function filesOf(host: HTMLElement, { src, files }: Attributes): Promise<File[]> {
  const others = files?.match(/\S+/g) ?? [];
  const text = host.textContent?.trim();
  if (!src && !text) throw new Error("there is no model: give this element a `src`, or a model as its text");
  return Promise.all([src ? (linkAsFile(src) ?? fetchFile(src)) : new File([text ?? ""], "model.onnxtxt"), ...others.map(fetchFile)]);
}

/** A page whose text is light is dark, however it comes to be so. */
function isInDarkPage(host: HTMLElement): boolean {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d") as OffscreenCanvasRenderingContext2D;
  canvas.fillStyle = getComputedStyle(host).color;
  canvas.fillRect(0, 0, 1, 1);
  const [red, green, blue] = canvas.getImageData(0, 0, 1, 1).data;
  return 3 * red + 6 * green + blue > 1400;
}

/** Of the keys pressed in a figure, the page gets only Tab, and shortcuts that the figure has no use for. */
function keepKey(event: KeyboardEvent): void {
  const [target] = event.composedPath();
  const isTyping = target instanceof HTMLElement && (target.isContentEditable || target.matches("input, textarea"));
  const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
  if (event.defaultPrevented || (event.key !== "Tab" && (isTyping || !isShortcut))) event.stopPropagation();
}

/** Runs a figure in a `<tile-scope>` until the signal, following its attributes, its text and the page's colours. */
export async function mount(host: HTMLElement, root: HTMLElement, signal: AbortSignal): Promise<void> {
  engine().catch(() => {});
  await page();
  if (signal.aborted) return;
  (root.getRootNode() as ShadowRoot).adoptedStyleSheets = [sheet];
  root.replaceChildren();
  const link = new EngineLink(engine, true);
  const shown = new Figure(root, link, new Browser(SITE.href));

  let source: string | undefined;
  const update = (): void => {
    const attributes = attributesOf(host);
    shown.configure(attributes, isInDarkPage(host));
    const wanted = JSON.stringify([attributes.src ?? host.textContent, attributes.files]);
    if (wanted === source) return;
    source = wanted;
    const isWanted = (): boolean => source === wanted && !signal.aborted;
    filesOf(host, attributes).then((files) => isWanted() && shown.open(files), (fault: Error) => isWanted() && shown.fail(fault.message));
  };
  const observer = new MutationObserver(update);
  observer.observe(host, { attributes: true, childList: true, characterData: true, subtree: true });
  for (let outer = host.parentElement; outer !== null; outer = outer.parentElement) observer.observe(outer, { attributes: true });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", update, { signal });
  // The wheel scrolls the page, unless Ctrl is held.
  host.addEventListener("wheel", (event) => event.ctrlKey || event.metaKey || event.stopPropagation(), { capture: true, passive: true, signal });
  for (const type of ["keydown", "keypress", "keyup"] as const) host.addEventListener(type, keepKey, { signal });
  signal.addEventListener("abort", () => {
    observer.disconnect();
    link.stop();
    shown.destroy();
  });
  update();
}
