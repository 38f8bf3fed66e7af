import assert from "node:assert/strict";
import { truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { settle } from "../browser.js";
import { cachedModel, MINILM } from "../models.js";
import { button, fill, openExample, openFiles, pageTest, scratch, tab } from "./support.js";

const column = (page, table, number) => page.getByLabel(table, { exact: true }).locator(`tbody tr > :nth-child(${number})`).allInnerTexts();

pageTest("a real transformer opens as six layers, is planned again, and shows an op", async (page) => {
  await page.getByLabel("Open", { exact: true }).setInputFiles(await cachedModel(MINILM));
  assert.equal(await page.getByLabel("Size of sequence_length").inputValue(), "128");
  await button(page, "Done").click();
  await settle(page);
  assert.equal(await page.locator(".tensor .type").innerText(), "float[1, 128, 384]");
  assert.match(await page.locator(".fit").innerText(), /^Fits/);
  assert.equal(await page.locator('.box[data-name^="/encoder/layer."]').count(), 6);
  assert.ok((await page.locator(".box").count()) < 20);

  await fill(page, "Tile count", 128);
  assert.match(await page.locator(".fit").innerText(), /^Does not fit/);
  await tab(page, "Problems");
  assert.match(await page.locator(".problems").innerText(), /tile \d+ needs[^]*more tiles[^]*--half/);

  await tab(page, "Costs");
  await button(page, "By layer").click();
  assert.equal((await column(page, "Costs", 1)).filter((name) => name.startsWith("/encoder/layer.")).length, 6);
  await button(page, "By op").click();
  await button(page, "/encoder/layer.2/intermediate/dense/MatMul").click();
  await tab(page, "Why");
  assert.equal(await page.locator(".tensor .type").innerText(), "float[1, 128, 1536]");
  assert.match(await page.getByLabel("Splits").innerText(), /^M\/\d+ K\/\d+ N\/\d+.*taken\n(.*cycles.*\n?){4}/);
  assert.equal(await page.locator(".box.selected").getAttribute("data-name"), "/encoder/layer.2");
  await page.getByLabel("Shown tensor").selectOption("last_hidden_state");
  await page.getByLabel("Reasons").getByRole("button").first().click();
  await page.locator(".tensor .type", { hasText: "float[1, 128, 1536]" }).waitFor();
});

pageTest("a block's groups open, its costs sort, and its ops are ranked by their error in float16", async (page) => {
  await openExample(page, "A transformer block");
  await page.getByRole("button", { name: "mlp 7 ops" }).press("Enter");
  await button(page, "Open it").click();
  await page.getByRole("button", { name: "Erf curve" }).waitFor();

  const cycles = async () => (await column(page, "Costs", 4)).map((text) => Number(text.replaceAll(",", "")));
  const falling = await cycles();
  assert.deepEqual(falling, falling.toSorted((a, b) => b - a));
  await button(page, "Cycles").last().click();
  assert.deepEqual(await cycles(), falling.toReversed());
  assert.ok((await page.locator(".time").innerText()).includes(falling.reduce((a, b) => a + b).toLocaleString("en")));

  await tab(page, "Precision");
  assert.ok(parseFloat((await column(page, "Error by op", 3))[0]) < 0.2);
  await tab(page, "Inputs");
  await fill(page.getByRole("group", { name: "Input x" }), "mean", 40);
  assert.ok(["NormCE", "Softmax"].includes((await column(page, "Error by op", 2))[0]));
  assert.ok(parseFloat((await column(page, "Error by op", 3))[0]) > 1);
});

pageTest("a model too large for a tab is refused, with the command to use", async (page) => {
  const path = join(scratch(), "huge.onnx");
  writeFileSync(path, "");
  truncateSync(path, 900 << 20);
  await openFiles(page, path);
  assert.match(await page.locator(".notice").innerText(), /too much for a tab.*tilescope plan huge\.onnx/);
});
