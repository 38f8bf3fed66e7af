// Prints the figures of docs/performance.md. Nothing here passes or fails on a time.
import { readFileSync } from "node:fs";
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { ISOLATED_SITE, launch, settle, SITE } from "../browser.js";
import { cachedModel, MINILM } from "../models.js";
import { measureCommand } from "./command.js";
import { beside, median, ms, show } from "./figures.js";

const { values: paths } = parseArgs({ strict: false });
const browser = await launch();
console.log(`Chromium ${browser.version()}, ${cpus().length} cores of ${cpus()[0].model}`);

let page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
await page.goto(new URL("/bench/", SITE).href);
const engine = await page.evaluate(async (site) => (await import("./engine.js")).measure(site), SITE);
show("NormCE, float16 [4096, 768], 1,472 tiles: Session.run", ms(engine.run));
show(`onnxruntime-web ${engine.peerVersion}: LayerNormalization`, ms(engine.peer));
show("  ratio", (engine.run / engine.peer).toFixed(3));
show("  largest difference between the two results", engine.difference.toPrecision(2));
show("  planning", ms(engine.plan));
show("  memory, as a multiple of the input's bytes", engine.memory.toFixed(2));
show("  ten times the rows", `${ms(engine.tenfold)}, ${(engine.tenfold / engine.run).toFixed(1)} times`);
show("  the peer on those", `${ms(engine.peerTenfold)}, ${(engine.peerTenfold / engine.peer).toFixed(1)} times`);
for (const [what, [small, large]] of Object.entries(engine.growth)) {
  show(`Planning ${what}`, `${ms(small)}, ${ms(large)}: ${(large / small).toFixed(1)} times`);
}

await page.reload();
for (const { trips, time, bytes } of await page.evaluate(async (site) => (await import("./engine.js")).measureLoops(site), SITE)) {
  show(`A scalar loop of ${trips} trips: time, the module's memory`, `${ms(time)}, ${bytes} bytes`);
}

await page.reload();
const cpp = await page.evaluate(async (given) => (await import("./engine.js")).measureCodelets(given), [SITE, readFileSync(paths.yardstick, "base64")]);
show(`Compiling ${cpp.lines} lines of C++: the first time, later`, `${ms(cpp.first)}, ${ms(cpp.compiling)}`);
show("A checked axpy of a million floats; a scalar Rust loop", `${ms(cpp.checked)}; ${cpp.plain.toFixed(2)} ms: ${(cpp.checked / cpp.plain).toFixed(0)} times`);
show("  as a MultiVertex", `${ms(cpp.shared)}: ${(cpp.shared / cpp.plain).toFixed(0)} times`);
show("  with a branch in the loop", `${ms(cpp.guarded)}: ${(cpp.guarded / cpp.plain).toFixed(0)} times`);
show("  with a sum carried from trip to trip", `${ms(cpp.carrying)}: ${(cpp.carrying / cpp.plain).toFixed(0)} times`);

async function withModel(path, measure, given) {
  await page.reload();
  await page.locator("input").setInputFiles(path);
  return page.evaluate(async ([name, own]) => (await import("./engine.js"))[name](own), [measure, given]);
}

const miniLm = await cachedModel(MINILM);
const model = await withModel(miniLm, "measureModel", [SITE, 15]);
show("MiniLM, 128 tokens: Session.run, the peer", beside(model.run, model.peer));
show("  the first run, which packs the weights", beside(model.firstRun, model.peerFirstRun));
show("  from bytes to a plan, the peer's session", beside(model.plan, model.peerPlan));
show("  the same, the first time in a page", beside(model.firstPlan, model.peerFirstPlan));
show("  memory, as a multiple of the model's bytes", model.memory.toFixed(2));
show("  largest difference between the two results", model.difference.toPrecision(2));

if (paths.resnet) {
  const { run, peer } = await withModel(paths.resnet, "measureModel", [SITE, 7]);
  show("ResNet-50: Session.run, the peer", beside(run, peer));
}
if (paths.bert) show("BERT-base: Session.run with half, and without", beside(...(await withModel(paths.bert, "measureHalf", SITE))));

/** Moves the slider up, and times each stop until each mark in turn shows that its panes have the new picture. */
function slide(marks, stride = 2, rest = 0) {
  return page.evaluate(async ([names, step, restMs]) => {
    const [slider, verdict, times] = [document.querySelector("[aria-label=Tiles]"), document.querySelector(".verdict"), names.map(() => [])];
    for (let stop = slider.max % step; stop <= slider.max; stop += step) {
      if (restMs > 0) await new Promise((rested) => setTimeout(rested, restMs));
      const [before, start] = [verdict.dataset.planned, performance.now()];
      const isShown = (name) => ![undefined, before].includes(verdict.dataset[name]);
      slider.value = stop;
      slider.dispatchEvent(new InputEvent("input", { bubbles: true }));
      for (let waiting = names; waiting.length > 0; ) {
        await new Promise(requestAnimationFrame);
        // The page changes only within a frame, and that is painted before the next task.
        await new Promise((painted) => setTimeout(painted));
        const shown = waiting.filter(isShown);
        for (const name of shown) times[names.indexOf(name)].push(performance.now() - start);
        waiting = waiting.filter((name) => !shown.includes(name));
      }
    }
    return times;
  }, [marks, stride, rest]);
}
const spread = (times) => `${ms(median(times))}, ${ms(Math.max(...times))}`;

/** In a process of its own, with no garbage from the rows before. */
async function visit(site) {
  const viewport = page.viewportSize();
  await page.close();
  page = await browser.newPage({ viewport });
  await page.goto(site);
  await settle(page);
}

await visit(SITE);
const [toChip, toValues] = await slide(["planned", "revision"]);
show("Slider to the chip's picture, opening example: median, worst", spread(toChip));
show("  to the values too", spread(toValues));

async function openMiniLm() {
  await page.getByLabel("Open", { exact: true }).setInputFiles(miniLm);
  await page.locator("option[value=last_hidden_state]").waitFor({ state: "attached" });
  await settle(page);
}

await openMiniLm();
show("A new tile count for MiniLM, to the chip's picture", spread((await slide(["planned"]))[0]));

const large = "g (float[4096, 768] x) => (y) { y = Tanh (x) }";
await page.getByLabel("Open", { exact: true }).setInputFiles({ name: "large.onnxtxt", mimeType: "text/plain", buffer: Buffer.from(large) });
await page.locator(".tensor .type", { hasText: "4096" }).waitFor();
for (let zoom = 0; zoom < 2; zoom++) await page.getByLabel("Zoom the tensor in").click();
await settle(page);
const { x, y } = await page.locator(".heat-map").boundingBox();
await page.mouse.move(x + 400, y + 300);
await page.mouse.down();
const frames = page.evaluate(async () => {
  const times = [];
  while (times.length < 121) times.push(await new Promise(requestAnimationFrame));
  return times.slice(1).map((time, index) => time - times[index]);
});
await page.mouse.move(x + 60, y + 40, { steps: 120 });
show("Panning a 4096 x 768 tensor, a frame: median, worst", `${ms(median(await frames))}, ${ms(Math.max(...(await frames)))}`);
if (paths.threads) {
  const times = [];
  for (const site of [ISOLATED_SITE, SITE]) {
    await visit(site);
    await openMiniLm();
    // After a rest, the values do not wait for the slider to stop.
    times.push(median((await slide(["revision"], 12, 1100))[0]));
  }
  show("A new tile count for MiniLM, to its values: with threads, without", beside(...times));
}
await browser.close();
if (paths.command) await measureCommand(paths);
