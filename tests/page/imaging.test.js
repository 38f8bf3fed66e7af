import assert from "node:assert/strict";
import { settle } from "../browser.js";
import { assertAccessible, button, drag, fill, openExample, openFiles, pageTest, point, tab } from "./support.js";

pageTest("a region of a convolution shows its receptive field, and the tiles that send its halo", async (page) => {
  await openExample(page, "Halos of a convolution");
  const map = page.locator(".heat-map");
  await drag(page, await point(map, 0.3, 0.15), await point(map, 0.42, 0.25));
  const regions = await page.locator(".thumbnail").allInnerTexts();
  const box = (name) => regions.find((text) => text.startsWith(name)).match(/\d+/g).slice(-4).map(Number);
  const [top, bottom, left, right] = box("positive");
  assert.deepEqual(box("image"), [top - 1, bottom + 1, left - 1, right + 1]);
  assert.match(await page.locator(".senders").innerText(), /needs image from/);
});

pageTest("a dropped photograph fills the image, and its scaling can be changed", async (page) => {
  await openExample(page, "Halos of a convolution");
  await openFiles(page, "tests/fixtures/images/quarters.png");
  await tab(page, "Inputs");
  await page.getByLabel("Shown tensor").selectOption("image");
  await page.getByLabel("Scaling", { exact: true }).selectOption("-1..1");
  await page.locator(".tensor .summary", { hasText: /min -1, .*max 1/ }).waitFor();
  await fill(page, "Deviation", 0.5);
  await page.locator(".tensor .summary", { hasText: /min -2, .*max 2/ }).waitFor();
  await button(page, "Channels").click();
  await settle(page);
  await assertAccessible(page);
});
