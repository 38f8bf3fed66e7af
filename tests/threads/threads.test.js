// These need a site that is built with `--threads`.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { ISOLATED_SITE, settle } from "../browser.js";
import { cachedModel, MINILM } from "../models.js";
import { asFile, button, download, fill, openFiles, pageTest, scratch, tab, visit } from "../page/support.js";

const options = { allowed: [ISOLATED_SITE] };
const scripts = (page) => page.workers().map((worker) => worker.url().split("/").at(-1));
const threads = (page) => page.evaluate(() => Math.min(navigator.hardwareConcurrency, 8));

async function outputsOfMiniLm(page) {
  await page.getByLabel("Open", { exact: true }).setInputFiles(await cachedModel(MINILM));
  await button(page, "Done").click();
  await settle(page);
  await button(page, "Export").click();
  return readFileSync(await download(page, "outputs.npz", scratch()));
}

pageTest("an isolated page has a worker for each core, and the bits of one that is not", async (page) => {
  const alone = await outputsOfMiniLm(page);
  assert.deepEqual(scripts(page), ["full-worker.js"]);
  const isolated = await visit(page.context(), ISOLATED_SITE);
  assert.ok(alone.equals(await outputsOfMiniLm(isolated)));
  assert.deepEqual(scripts(isolated), Array(await threads(isolated)).fill("threaded-worker.js"));
}, options);

const SPINNING = `#include <poplar/Vertex.hpp>
struct Spin : poplar::Vertex {
  poplar::InOut<poplar::Vector<float>> x;
  void compute() { while (x[0] > 5) {} x[1] = 7; }
};`;
const SPUN = `<ir_version: 9, opset_import: ["" : 18, "tilescope" : 1]>
  g (float[64, 512] x) => (y) { y = tilescope.TileMap <vertex = "Spin", tiles = [${[...Array(64).keys()]}]> (x) }`;

pageTest("a C++ vertex runs on the threads, and its fault names the first tile", async (page) => {
  await page.goto(ISOLATED_SITE);
  await settle(page);
  await openFiles(page, [asFile("spin.cpp", SPINNING), asFile("spun.onnxtxt", SPUN)]);
  await page.locator(".tensor .summary", { hasText: /max 7\b/ }).waitFor();
  assert.ok(scripts(page).includes("threaded-worker.js"));
  await tab(page, "Inputs");
  await fill(page.getByRole("group", { name: "Input x" }), "mean", 50);
  await tab(page, "Problems");
  assert.match(await page.locator(".problems").innerText(), /tile 0, worker 0/);
}, options);

pageTest("Stop ends the helpers too, and the next run has new ones", async (page) => {
  await page.goto(ISOLATED_SITE);
  await settle(page);
  await openFiles(page, "tests/cases/loops/ts_refuse_endless/model.torchscript");
  await tab(page, "Inputs");
  const value = page.getByRole("group", { name: "Input k" }).getByLabel("value", { exact: true });
  await value.fill("3");
  await value.press("Enter");
  const ended = page.workers().map((worker) => worker.waitForEvent("close"));
  assert.equal(ended.length, await threads(page));
  await button(page, "Stop").click();
  await Promise.all(ended);
  await fill(page, "Most trips", 50);
  await page.getByText("has not ended at the limit of 50 trips").waitFor();
  assert.equal(scripts(page).length, await threads(page));
}, options);
