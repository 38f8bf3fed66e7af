import assert from "node:assert/strict";
import { settle } from "../browser.js";
import { button, drag, fill, openExample, pageTest, panel, point, setModelText, shareLink, tab } from "./support.js";

pageTest("stepping shows values arrive", async (page) => {
  const reading = async () => {
    await settle(page);
    await page.locator(".heat-map").press("ArrowUp");
    return page.getByLabel("Element under the cursor").innerText();
  };
  await button(page, "Next step").click();
  assert.match(await reading(), /^normCE\/rows\[0, 0\] = /);
  await page.getByLabel("Shown tensor").selectOption("y");
  assert.match(await reading(), /is not written yet/);
  await page.locator(".heat-map").blur();
  assert.match(await page.getByLabel("Tile under the cursor").innerText(), /transfers/);
  for (let step = 0; step < 3; step++) await button(page, "Next step").click();
  assert.match(await reading(), /y\[0, 0, 0\] = .* tile 0 · worker 0/);
});

pageTest("a region of a Concat lights up in its inputs, and the reverse", async (page) => {
  await openExample(page, "Concat in place");
  const map = page.locator(".heat-map");
  await drag(page, await point(map, 0.01, 0.01), await point(map, 0.999, 0.09));
  assert.deepEqual(await page.locator(".thumbnail").allInnerTexts(), ["a [0:1, 0:24]", "b [0:1, 0:40]", "y [0:1, 0:64]"]);
  await page.locator(".thumbnail", { hasText: "b [" }).click();
  await settle(page);
  await map.press("ArrowDown");
  await map.press("Enter");
  await page.locator(".thumbnail", { hasText: "joined [1:2, 24:25]" }).waitFor();
});

pageTest("the sweep finds the least count that fits", async (page) => {
  await openExample(page, "A tile that overflows");
  assert.match(await page.locator(".problems").innerText(), /does not fit: tile \d+ needs/);
  await page.getByRole("tab", { name: "Sweep" }).click();
  await page.getByRole("button", { name: /Least that fits/ }).click();
  await settle(page);
  assert.match(await page.locator(".fit").innerText(), /^Fits/);
  await fill(page, "Tile count", (await page.getByLabel("Tile count", { exact: true }).inputValue()) - 1);
  assert.match(await page.locator(".fit").innerText(), /^Does not fit/);
  await page.mouse.click(...Object.values(await point(page.locator(".chart").first(), 0.99)));
  assert.equal(await page.getByLabel("Tile count", { exact: true }).inputValue(), "1472");
});

pageTest("a spoiled result names its op, and a pin shows what a change did", async (page) => {
  await openExample(page, "NormCE with a large mean");
  assert.match(await page.locator(".problems").innerText(), /NormCE y is the first op to lose accuracy[^]*Subtract the mean/);
  await button(page, "Pin").click();
  await page.getByRole("tab", { name: "Inputs" }).click();
  await fill(page.getByRole("group", { name: "Input x" }), "mean", 0);
  await page.getByText("No problems found.").waitFor();
  await fill(page, "Tile count", 64);
  assert.match(await page.locator(".comparison").innerText(), /16 tiles[^]*cycles -\d/);
  await button(page, "vs pin").click();
  await page.getByText(/against the pin: [\d,]{5,} differ/).waitFor();
});

pageTest("the comparison with a pin says what it is of, outlasts a new engine, and ends with the model", async (page) => {
  await openExample(page, "Split");
  await page.getByLabel("Shown tensor").selectOption("y");
  await button(page, "Pin").click();
  await (await panel(page, "Precision")).getByLabel("Half").check();
  await button(page, "vs pin").click();
  await page.getByText(/against the pin: \d{3} differ/).waitFor();
  const compared = await page.locator(".tensor .summary").innerText();
  await shareLink(page);
  await fill(page, "Tile count", 3);
  assert.equal(await page.locator(".tensor .summary").innerText(), compared);
  assert.match(await page.locator(".comparison").innerText(), /^Against the pinned gate \(mk2, 8 tiles/);
  await openExample(page, "FP8");
  assert.equal(await page.locator(".comparison").count(), 0);
});

pageTest("the arrow keys read the very element, in a tensor too wide to draw whole", async (page) => {
  await setModelText(page, "g (float[2, 3000] x) => (y) { y = Abs (x) }");
  await tab(page, "Inputs");
  await page.getByLabel("Values", { exact: true }).selectOption("range");
  await settle(page);
  for (const [key, words] of [["ArrowRight", "y[0, 1] = 1 "], ["ArrowRight", "y[0, 2] = 2 "], ["ArrowDown", "y[1, 2] = 3002 "]]) {
    await page.locator(".heat-map").press(key);
    await page.getByLabel("Element under the cursor").getByText(words).waitFor();
  }
});

pageTest("the header says when no chip has so many tiles", async (page) => {
  await fill(page, "Tile count", 1472);
  await page.getByLabel("Target").selectOption("mk1");
  await settle(page);
  assert.match(await page.locator(".fit").innerText(), /^No such chip exists\s+a real one has 1,216 tiles/);
});

pageTest("the sweep's longest figures are drawn whole", async (page) => {
  await setModelText(page, "g (float[200, 1000] a, float[1000, 1000] b) => (a, c) { c = MatMul (a, b) }");
  await tab(page, "Sweep");
  const chart = page.locator(".chart").first();
  const labels = await chart.locator("text").evaluateAll((texts) => texts.map((text) => [text.textContent, text.getBBox().x]));
  assert.ok(labels.some(([text]) => /^[\d,]{10,}$/.test(text)), String(labels));
  assert.deepEqual(labels.filter(([, left]) => left < 0), []);
});

pageTest("NormCE and keeping an op in float are set beside Half, and Why tells of both", async (page) => {
  await openExample(page, "A transformer block");
  await (await panel(page, "Precision")).getByLabel("Half").check();
  await tab(page, "Costs");
  const types = async () => (await page.getByLabel("Costs", { exact: true }).locator("td.muted").allInnerTexts()).join();
  assert.doesNotMatch(await types(), /NormCE/);
  await page.getByLabel("NormCE", { exact: true }).check();
  await settle(page);
  assert.match(await types(), /NormCE/);

  await tab(page, "Precision");
  const row = page.getByLabel("Error by op").locator("tbody tr", { hasText: "MatMul" }).first();
  const name = await row.locator("code").innerText();
  await button(row, "keep it in float").click();
  await tab(page, "Why");
  assert.equal(await page.getByLabel("Keep in float").inputValue(), name);
  const reasons = await page.getByLabel("Reasons").innerText();
  for (const words of [`${name}\thalf\tIt stays in float: --keep-float asks for that`, "It becomes NormCE"]) assert.ok(reasons.includes(words), words);
});

pageTest("an overflow is named, and its remedy mends it", async (page) => {
  await setModelText(page, "g (float[4] a, float[4] b) => (y) { p = Mul (a, b) y = Sub (p, a) }");
  await tab(page, "Inputs");
  for (const name of ["a", "b"]) {
    const card = page.getByRole("group", { name: `Input ${name}` });
    await card.getByLabel("Values", { exact: true }).selectOption("constant");
    await fill(card, "value", 300);
  }
  await (await panel(page, "Precision")).getByLabel("Half").check();
  await tab(page, "Problems");
  assert.match(await page.locator(".problems").innerText(), /Mul p: .*90000.*overflows float16/);
  // Each op that would take the value back to float16 is named in turn.
  for (let turn = 0; turn < 2 && (await button(page, "keep it in float").count()); turn++) {
    await button(page, "keep it in float").first().click();
    await settle(page);
  }
  assert.match(await page.locator(".drawer").innerText(), /No problems found/);
  assert.equal(await page.locator(".tensor .summary").innerText(), "min 89700, mean 89700, max 89700");
});

pageTest("a graph with an unsupported op is drawn, and the op is listed once", async (page) => {
  await setModelText(page, "g (float[4] x) => (y) { a = Unheard (x) b = Unheard (a) y = Neg (b) }");
  await tab(page, "Graph");
  await tab(page, "Problems");
  assert.deepEqual((await page.locator(".box .title").allTextContents()).map((title) => title.trim()), ["Unheard", "Unheard", "Neg"]);
  assert.equal(await page.locator(".edge").count(), 3);
  assert.deepEqual((await page.locator(".problems li").allInnerTexts()).map((text) => /Unheard/.test(text)), [true]);
});
