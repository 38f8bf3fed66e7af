import assert from "node:assert/strict";
import { settle } from "../browser.js";
import { asFile, button, fill, modelText, openExample, pageTest, setModelText, tab } from "./support.js";

const vertex = (test) => `#include <poplar/Vertex.hpp>
struct Twice : poplar::Vertex {
  poplar::Input<poplar::Vector<float>> from;
  poplar::Output<poplar::Vector<float>> into;
  void compute() {
    for (unsigned i = 0; ${test}; ++i) into[i] = 2 * from[i] + 1;
  }
};`;

async function setCpp(page, text) {
  await page.getByRole("tab", { name: "C++" }).click();
  await page.getByLabel("C++ source").click();
  await page.keyboard.press("ControlOrMeta+a");
  await page.keyboard.insertText(text);
  await settle(page);
}

pageTest("a faulty vertex is typed, its fault is shown, and mending it gives values", async (page) => {
  const fetched = [];
  page.context().on("request", (request) => fetched.push(request.url()));
  await setModelText(page, "g (float[2, 4] x) => (float[2, 4] x) {}");
  assert.deepEqual(fetched.filter((url) => url.endsWith(".wasm")), []);

  await setCpp(page, vertex("i <"));
  await page.locator(".cm-lintRange-error").waitFor();
  await setCpp(page, vertex("i <= from.size()"));
  assert.equal(await page.locator(".cm-lintRange-error").count(), 0);
  await setModelText(page, `<ir_version: 9, opset_import: ["" : 18, "tilescope" : 1]>
    g () => (y) <float[2, 2] x = {1, 2, 3, 4}> { y = tilescope.TileMap <vertex = "Twice", tiles = [5, 2]> (x) }`);
  assert.match(await page.locator(".problems").innerText(), /codelets\.cpp:6:.*from.*tile 5, worker 0/);
  assert.match(await page.locator(".chip").innerText(), /tile 5/i);
  await button(page, "line 6").click();
  assert.ok(await page.getByLabel("C++ source").isVisible());

  await setCpp(page, vertex("i < from.size()"));
  assert.match(await page.locator(".drawer").innerText(), /No problems found/);
  await page.getByRole("tab", { name: "Graph" }).click();
  await page.getByRole("button", { name: "Twice y" }).press("Enter");
  await settle(page);
  await page.locator(".heat-map").press("ArrowUp");
  assert.match(await page.getByLabel("Element under the cursor").innerText(), /= [35]\b.*tile 5/);
});

pageTest("a vertex prints by tile, has cycles by line, and heeds its flags", async (page) => {
  await openExample(page, "Your own vertex");
  assert.match(await page.getByLabel("Printed").innerText(), /tile 2, worker 0\s+10 up to 26/);
  assert.match(await page.getByLabel("Cycles by line").innerText(), /14\s+\d+\s+slot = value;/);
  await fill(page, "Flags", "-Dprintf(...)=");
  assert.match(await page.locator(".run-details").innerText(), /Nothing was printed/);
});

pageTest("a dropped vertex joins the palette, with its fields as ports", async (page) => {
  await setModelText(page, "g (float[3, 4] x) => (t) { t = Neg (x) }");
  await page.getByLabel("Open", { exact: true }).setInputFiles([asFile("v.cpp", '#include "own.hpp"\r\n'), asFile("own.hpp", vertex("i < from.size()"))]);
  await page.getByText("1 vertex").waitFor();
  await page.getByRole("tab", { name: "Graph" }).click();
  await page.getByRole("button", { name: "Neg t" }).press("Enter");
  await button(page, "Add op").click();
  await page.locator(".palette button", { hasText: "Twice" }).click();
  await settle(page);
  assert.match(await modelText(page), /into = tilescope\.TileMap <vertex = "Twice", tiles = \[0, 1, 2\]> \(t\)/);
  assert.equal(await page.locator(".count.bad").count(), 0);
});

pageTest("deeply nested C++ is refused, and the engine lives", async (page) => {
  await page.getByRole("tab", { name: "Problems" }).click();
  for (const text of [`int n = ${"(".repeat(900)}1${")".repeat(900)};`, "template <int N> struct R { static const int n = R<N + 1>::n; }; static_assert(R<0>::n);"]) {
    await setCpp(page, text);
    assert.match(await page.locator(".problems").innerText(), /past the limit/);
  }
});

pageTest("heat spreads trip by trip, and the slider drives the kernel", async (page) => {
  await openExample(page, "Heat on a plate");
  const hottest = async () => Number((await page.locator(".tensor .summary").innerText()).match(/max ([\d.]+)/)[1]);
  await page.locator(".tensor .summary", { hasText: /mean 1\.56/ }).waitFor();
  const last = await hottest();
  await fill(page, "Tile count", 6);
  assert.equal(await hottest(), last);
  await tab(page, "Why");
  assert.match(await page.locator(".reasons").innerText(), /Spread runs on each of 6 tiles/);
  await tab(page, "Timeline");
  await button(page, "Next trip").click();
  await settle(page);
  assert.ok((await hottest()) > 2 * last);
});
