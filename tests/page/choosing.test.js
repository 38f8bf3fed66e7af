// Choices by hand, the searches, several IPUs, and real models without their weights.
import assert from "node:assert/strict";
import { settle } from "../browser.js";
import { assertAccessible, button, fill, openExample, pageTest, panel, setModelText, shareLink, tab, visit } from "./support.js";

const cycles = async (page) => Number((await page.locator(".time").innerText()).match(/([\d,]+) cycles/)[1].replaceAll(",", ""));
const LAYERS = "g (float[32, 64] x, float[64, 64] w1, float[64, 64] w2) => (y) { h = MatMul (x, w1) r = Relu (h) y = MatMul (r, w2) }";

async function openLayers(page) {
  await openExample(page, "Start from nothing");
  await setModelText(page, LAYERS);
}

async function select(page, name) {
  await page.getByRole("tab", { name: "Graph" }).click();
  await page.locator(`.box[data-name="${name}"] .face`).click();
  await tab(page, "Why");
}

pageTest("an alternative is adopted with a click, marked, shared, and handed back", async (page) => {
  await openLayers(page);
  await select(page, "h");
  const planned = await cycles(page);
  const adopt = page.getByRole("button", { name: /^Adopt / }).last();
  const label = (await adopt.getAttribute("aria-label")).replace("Adopt ", "");
  await adopt.click();
  await settle(page);
  const chosen = await cycles(page);
  assert.notEqual(chosen, planned);
  assert.equal(await page.locator(".splits tr", { hasText: "taken" }).locator("code").innerText(), label);
  assert.ok((await page.locator(".comparison").innerText()).includes(`${((100 * (chosen - planned)) / planned).toFixed(1)}%`));
  assert.equal(await page.locator('.box[data-name="h"] .mark').count(), 1);
  await assertAccessible(page);

  assert.equal(await cycles(await visit(page.context(), await shareLink(page))), chosen);
  await button(page, "Hand back").click();
  await settle(page);
  assert.equal(await cycles(page), planned);
  assert.equal(await page.locator(".box .mark").count(), 0);
});

pageTest("a typed split is taken, or refused with the nearest that would do", async (page) => {
  await openLayers(page);
  await select(page, "h");
  await fill(page, "split of h", "m=2 n=4");
  assert.equal(await page.locator(".splits tr", { hasText: "taken" }).locator("code").innerText(), "M/2 K/1 N/4");
  await fill(page, "split of h", "q=2");
  assert.match(await page.locator(".notice").innerText(), /q is none of/);
  await fill(page, "split of h", "m=64");
  await tab(page, "Problems");
  assert.match(await page.locator(".problems").innerText(), /nearest that would do/);
  await button(page, "hand it back to the planner").click();
  await page.getByText("No problems found.").waitFor();
});

pageTest("a layer norm's strategy is picked, and Why explains it", async (page) => {
  await openExample(page, "Start from nothing");
  await setModelText(page, "g (float[2, 768] x, float[768] s) => (y) { y = LayerNormalization (x, s) }");
  await fill(page, "Tile count", 16);
  await select(page, "y");
  const planned = await cycles(page);
  await page.getByLabel("strategy of y").selectOption("pieces");
  await page.getByText("Each row is cut over 8 tiles.").waitFor();
  assert.ok((await cycles(page)) < planned);
});

pageTest("Tune lists its gains, and they add up to the header's", async (page) => {
  await openExample(page, "A transformer block");
  const planned = await cycles(page);
  const choices = await panel(page, "Choices");
  await button(choices, "Tune").click();
  await choices.getByText(/fewer cycles in 150 trials/).waitFor({ timeout: 120_000 });
  await settle(page);
  const saved = (100 * (1 - (await cycles(page)) / planned)).toFixed(1);
  assert.equal(await choices.getByRole("status").innerText(), `${saved}% fewer cycles in 150 trials.`);
  assert.match(await choices.getByLabel("Gains in cycles").innerText(), /M\/\d+ .* → .*M\/\d+/);
  await button(page, "Undo").click();
  await settle(page);
  assert.equal(await cycles(page), planned);
});

pageTest("Problems offers planned remedies, and finds the fewest IPUs", async (page) => {
  await setModelText(page, "g (float[1024, 512] x) => (y) { y = Exp (x) }");
  await fill(page, "Tile count", 1);
  await tab(page, "Problems");
  await page.getByRole("button", { name: /^use \d+ tiles$/ }).waitFor();
  await button(page, "Find the fewest IPUs").click();
  await page.getByText("It fits on 4 IPUs, the fewest that the search found.").waitFor();
  await settle(page);
  assert.match(await page.locator(".fit").innerText(), /^Fits/);
});

pageTest("IPUs say that they take turns, until a pipeline fills their lanes", async (page) => {
  await openLayers(page);
  await fill(page, "IPUs", 2);
  await tab(page, "Timeline");
  const working = async () => Number((await page.getByLabel("The IPUs").innerText()).match(/at work (\d+)%/)[1]);
  assert.match(await page.locator(".time").innerText(), /samples\/s[^]*IPUs take turns/);
  const inTurns = await working();
  await fill(await panel(page, "Parallelism"), "Pipeline", 8);
  assert.doesNotMatch(await page.locator(".time").innerText(), /turns/);
  assert.ok((await working()) > 1.5 * inTurns);
  assert.match(await page.locator("button.setting", { hasText: "Parallelism" }).innerText(), /pipeline of 8/);
  await assertAccessible(page);
});

pageTest("a real model opens without weights in a header of one row, and its sizes change", async (page) => {
  await openExample(page, "BERT-base");
  assert.match(await page.locator(".fit").innerText(), /^Fits/);
  assert.match(await page.locator(".tensor .legend").innerText(), /No values: the model has no weights/);
  assert.ok((await page.locator("header").boundingBox()).height < 50);
  await tab(page, "Precision");
  await button(page.locator(".drawer"), "Use random weights").waitFor();
  const twelve = await cycles(page);
  await fill(page, "layers", 6);
  assert.ok(Math.abs((await cycles(page)) / twelve - 0.5) < 0.05);
  await fill(page, "heads", 7);
  assert.match(await page.locator(".notice").innerText(), /unchanged: the width, 768, must be an even multiple of the 7 heads/);
  const [manual] = await Promise.all([page.waitForEvent("popup"), page.locator(".time").click()]);
  await manual.locator('img[src="calibration.svg"]').waitFor();
  await assertAccessible(page);
}, { viewport: { width: 1280, height: 720 } });
