import assert from "node:assert/strict";

import { gzipSync } from "node:zlib";
import { settle, SITE } from "../browser.js";
import { assertAccessible, button, fill, modelText, openExample, pageTest, setModelText, tab } from "./support.js";

for (const [colorScheme, width] of [["light", 1440], ["dark", 360]]) {
  pageTest(`every pane is accessible: ${colorScheme}, ${width} px wide`, async (page) => {
    await page.getByRole("button", { name: "NormCE y" }).press("Enter");
    await fill(page, "Open tile number", 0);
    await assertAccessible(page);
    await openExample(page, "A tile that overflows");
    for (const tabs of [["Text", "Why"], ["Inputs", "Sweep"], ["C++", "Costs"], ["Precision"], ["Graph", "Problems"]]) {
      for (const name of tabs) await tab(page, name);
      await assertAccessible(page);
    }
    for (const dialog of ["Add op", "Saved", "Share", "Export"]) {
      await button(page, dialog).click();
      await assertAccessible(page);
      await button(page, "Close").click();
    }
    await openExample(page, "A recurrent net");
    await page.getByRole("button", { name: "While" }).press("Enter");
    await button(page, "Next trip").click();
    await settle(page);
    await assertAccessible(page);
  }, { colorScheme, viewport: { width, height: 900 } });
}

pageTest("a first visit downloads under 2 MB gzipped", async (page) => {
  const urls = new Set();
  page.context().on("request", (request) => urls.add(request.url()));
  await page.reload();
  await settle(page);
  assert.ok(urls.has(`${SITE}app/engine_bg.wasm`));
  const sizes = await Promise.all([...urls].map(async (url) => gzipSync(await (await fetch(url)).arrayBuffer()).length));
  const total = sizes.reduce((sum, size) => sum + size);
  assert.ok(total < 2_000_000, `${total} bytes`);
});

pageTest("a bad edit, setting or file keeps the work and the last good picture", async (page) => {
  const [text, summary] = [await modelText(page), await page.locator(".tensor .summary").innerText()];
  const assertKept = async (message) => {
    await page.getByText(message).first().waitFor();
    assert.equal(await page.locator(".tensor .summary").innerText(), summary);
  };
  await setModelText(page, text.replace("num_groups = 32", "num_groups = 31"));
  await assertKept("must be the number of rows, 32");
  await page.locator(".tensor .stale-mark").waitFor();
  assert.match(await page.locator(".cm-lintRange-error").first().innerText(), /^y/);
  await page.keyboard.press("ControlOrMeta+z");
  await page.locator(".tensor .stale-mark").waitFor({ state: "detached" });

  await fill(page, "Tile count", 0);
  await assertKept("needs at least one tile");
  await page.getByLabel("Open", { exact: true }).setInputFiles("tests/cases/input/lfs_pointer/model.onnx");
  await assertKept("Git LFS pointer");
  assert.equal(await modelText(page), text);
});

pageTest("names from a model stay text", async (page) => {
  const name = "<img src=x onerror=alert(1)>";
  await setModelText(page, `g (float[4] "${name}") => ("${name}!") { "${name}!" = Neg ("${name}") }`);
  for (const tab of ["Why", "Inputs", "Graph"]) await page.getByRole("tab", { name: tab }).click();
  assert.ok((await page.locator(".reasons").innerText()).includes(name));
  assert.equal(await page.locator("main img").count(), 0);
});

pageTest("long work can be stopped, and a dead worker is replaced", async (page) => {
  const text = await modelText(page);
  await page.getByLabel("The model's text").fill("g (float[4000, 4000] a) => (c) { b = MatMul (a, a) c = MatMul (b, b) }");
  await button(page, "Stop").click();
  await page.getByText("Stopped.").waitFor();
  await setModelText(page, text);
  await page.workers().at(-1).evaluate(() => reportError(new Error("on purpose")));
  await page.getByText("a new one was started").waitFor();
  await fill(page, "Tile count", 5);
  assert.equal(await page.locator(".stale-mark").count(), 0);
});

pageTest("the package's Session runs in a page", async (page) => {
  const { y, report } = await page.evaluate(async () => {
    const { default: init, Session } = await import("./pkg/tilescope.js");
    await init();
    const session = new Session("g (float16[N, 2] x) => (y) { y = Add (x, x) }", { tiles: 4, dims: { N: 1 } });
    const outputs = session.run({ x: { dtype: "float16", shape: [2, 2], data: new Float16Array([1, 2, 3, 6e4]) } });
    return { y: [...new Float16Array(outputs.y.data.buffer)], report: session.report({ mapping: ["y"] }) };
  });
  assert.deepEqual(y, [2, 4, 6, NaN]);
  assert.deepEqual(report.tensors.y, { dtype: "float16", shape: [2, 2], mapping: [[0, 0, 4]] });
});
