// The playground in one file, which carries its modules and a project.
import init, { start } from "#page";
import { Browser } from "./browser";
import { EngineLink, linkAsFile } from "./link";
import { Shelf } from "./shelf";
import { compile, type Engine, fetchWhole, once, SITE } from "./site";

const blobOf = async (path: string, type: string): Promise<string> => URL.createObjectURL(new Blob([await (await fetchWhole(new URL(path, SITE))).blob()], { type }));
const engine = once(async (): Promise<Engine> => ({ script: await blobOf("app/full-worker.js", "text/javascript"), module: await compile("pkg/tilescope_bg.wasm") }));
const link = new EngineLink(engine, true);
const packed = await fetch(`data:;base64,${document.getElementById("project")?.textContent}`);
const file = linkAsFile(location.href) ?? new File([await packed.blob()], "plan.tilescope");
const [opened] = await Promise.all([link.open([file]), init({ module_or_path: compile("app/page_bg.wasm") })]);
const saved = (opened as { Project: unknown }).Project;
start(link, new Browser(location.href.split("#")[0]), new Shelf(link.files), { work: "carried", saved }, () => {});
