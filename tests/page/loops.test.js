import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { settle } from "../browser.js";
import { button, fill, modelText, openExample, pageTest, setModelText, tab } from "./support.js";

const script = (name) => readFileSync(`tests/cases/loops/${name}/model.torchscript`, "utf8");

async function firstElement(page) {
  await settle(page);
  await page.locator(".heat-map").press("ArrowUp");
  return page.getByLabel("Element under the cursor").innerText();
}

pageTest("a pasted loop is stepped through, trip by trip", async (page) => {
  await setModelText(page, script("ts_fibonacci"));
  await page.getByRole("tab", { name: "Inputs" }).click();
  await fill(page.getByRole("group", { name: "Input n" }), "value", 7);
  assert.equal(await page.getByLabel("The trip").innerText(), "after 7 trips");
  const seen = [];
  for (let trip = 0; trip < 7; trip++) {
    await button(page, "Next trip").click();
    seen.push(/= (\d+)/.exec(await firstElement(page))[1]);
  }
  assert.deepEqual(seen, ["1", "1", "2", "3", "5", "8", "13"]);
  assert.match(await page.getByLabel("The trip").innerText(), /^trip 7 of 7 · ≈ [\d,]+ cycles$/);
});

pageTest("a While shows its condition, its body and what feeds what, and folds", async (page) => {
  await openExample(page, "Newton's iteration");
  await page.getByRole("button", { name: "While %x" }).press("Enter");
  await button(page, "Open it").click();
  await page.locator(".frame").first().waitFor();
  assert.deepEqual((await page.locator(".frame text").allTextContents()).map((title) => title.split(/\W/)[0]), ["condition", "body"]);
  const table = page.getByLabel("Which value feeds which");
  assert.match(await table.innerText(), /a\s+%x\.\d+\s+%x\.\d+\s+%x$/m);
  await table.getByRole("button", { name: "increment_i" }).click();
  await page.getByLabel("Trip", { exact: true }).fill("2");
  assert.match(await firstElement(page), /= 3 /);
  await button(page, "Fold").click();
  await page.locator(".frame").first().waitFor({ state: "detached" });
});

pageTest("a dropped script asks for its types, which go into its text", async (page) => {
  await page.getByLabel("Open", { exact: true }).setInputFiles("tests/cases/loops/ts_row_assign/model.torchscript");
  await page.locator(".tensor .type", { hasText: "float[4, 4]" }).waitFor();
  await page.getByRole("tab", { name: "Inputs" }).click();
  await fill(page.getByRole("group", { name: "Input x" }), "Shape", "6, 10");
  assert.equal(await page.locator(".tensor .type").innerText(), "float[6, 10]");
  assert.match(await modelText(page), /graph\(%x\.1 : Float\(6, 10\),/);
});

pageTest("an endless loop can be stopped, and otherwise ends at the limit", async (page) => {
  await setModelText(page, script("ts_refuse_endless"));
  await page.getByRole("tab", { name: "Inputs" }).click();
  const value = page.getByRole("group", { name: "Input k" }).getByLabel("value", { exact: true });
  await value.fill("3");
  await value.press("Enter");
  await button(page, "Stop").click();
  await page.getByText("Stopped.").waitFor();
  await fill(page, "Most trips", 50);
  await page.getByText("has not ended at the limit of 50 trips").waitFor();
  assert.equal(await page.getByLabel("The trip").innerText(), "after 50 trips");
});

pageTest("a constant that may have been rounded is refused until it is accepted", async (page) => {
  await setModelText(page, `graph(%x : Float(2)):
  %c : Tensor = prim::Constant[value= 0.1235  0.9877 [ CPUFloatType{2} ]]()
  %y : Tensor = aten::mul(%x, %c)
  return (%y)`);
  await tab(page, "Problems");
  await button(page, "accept rounded constants").click();
  await tab(page, "Inputs");
  assert.ok(await page.getByLabel("Accept constants that were printed rounded").isChecked());
  assert.equal(await page.locator(".tensor .type").innerText(), "float[2]");
});
