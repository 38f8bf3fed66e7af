import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { after } from "node:test";
import { settle, SITE } from "../browser.js";
import { assertAccessible, button, fill, openExample, pageTest, panel } from "./support.js";

// Someone else's documentation, on another port.
let body = "";
const server = createServer((request, response) => {
  const found = { "/": ["text/html", body], "/model.onnxtxt": ["text/plain", "g (float[8, 64] x) => (y) { y = Relu (x) }"] }[request.url];
  response.writeHead(found ? 200 : 404, { "Content-Type": found?.[0] ?? "text/plain" }).end(found?.[1]);
});
await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
after(() => server.close());
const HOST = `http://127.0.0.1:${server.address().port}/`;
const SCRIPT = `<script type="module" src="${SITE}tilescope-embed.js"></script>`;
const options = { allowed: [HOST, `blob:${HOST}`] };

function host(page, html) {
  body = `<!doctype html><html lang="en"><title>Docs</title><link rel="icon" href="data:,">${html}`;
  return page.goto(HOST);
}

async function ready(figure) {
  await figure.scrollIntoViewIfNeeded();
  await figure.locator(".verdict[data-revision][data-busy=false]").waitFor();
  return figure;
}

pageTest("ten figures from another origin load when seen, share one download, and follow their attributes", async (page) => {
  const fetched = [];
  page.context().on("request", (request) => request.url().startsWith(SITE) && fetched.push(request.url()));
  const figures = Array.from({ length: 10 }, (_, index) => `<tile-scope src="model.onnxtxt" tiles="${index + 1}"></tile-scope>`);
  await host(page, `${SCRIPT}<style>button, h2 { color: red !important } body { letter-spacing: 9px }</style><p style="height: 200vh">Text</p>${figures.join("")}`);
  await page.waitForLoadState("networkidle");
  assert.deepEqual(fetched, [`${SITE}tilescope-embed.js`]);

  for (const [index, figure] of (await page.locator("tile-scope").all()).entries()) {
    assert.equal(await (await ready(figure)).getByLabel("Tile count").inputValue(), String(index + 1));
  }
  assert.deepEqual(fetched, [...new Set(fetched)]);
  const figure = page.locator("tile-scope").last();
  const style = (name) => figure.locator("h2").first().evaluate((title, own) => getComputedStyle(title)[own], name);
  assert.deepEqual([await style("color"), await style("letterSpacing")], ["rgb(27, 34, 48)", "normal"]);

  await figure.evaluate((element) => Object.entries({ tiles: 4, ipus: 2, target: "mk1", panes: "chip why" }).forEach((pair) => element.setAttribute(...pair)));
  await figure.getByRole("img", { name: /^8 tiles/ }).waitFor();
  assert.match(await (await ready(figure)).locator(".fit").innerText(), /of 256 KiB/);
  assert.deepEqual([await figure.locator(".tensor").count(), await figure.getByRole("tab", { selected: true }).innerText()], [0, "Why"]);

  await page.evaluate(() => (document.documentElement.style.colorScheme = "dark"));
  await figure.locator("[data-theme=dark]").waitFor();
}, options);

pageTest("a figure takes its own text, links to the playground, and explains what fails", async (page) => {
  await host(page, `${SCRIPT}<main><h1>Docs</h1><tile-scope tiles="3">g (float[2, 96] x) => (y) { y = Softmax &lt;axis = 1> (x) }</tile-scope></main>`);
  const figure = await ready(page.locator("tile-scope"));
  await assertAccessible(page);
  await figure.getByLabel("Tiles", { exact: true }).press("ArrowRight");
  await figure.getByRole("img", { name: /^4 tiles/ }).waitFor();
  const link = (await ready(figure)).getByRole("link", { name: "Open in Tilescope" });
  await page.waitForTimeout(300);
  const [playground] = await Promise.all([page.context().waitForEvent("page"), link.click()]);
  await playground.locator(".tensor .type", { hasText: "float[2, 96]" }).waitFor();
  assert.equal(await playground.getByLabel("Tile count").inputValue(), "4");

  await page.bringToFront();
  for (const [name, value, words] of [["panes", "chips", /no pane chips/], ["src", "on purpose.onnx", /purpose\.onnx could not be loaded: the server answered 404/]]) {
    await figure.evaluate((element, pair) => element.setAttribute(...pair), [name, value]);
    await figure.getByText(words).waitFor();
  }
}, options);

pageTest("both of the page's snippets embed its project", async (page) => {
  await openExample(page, "Split");
  await fill(page, "Tile count", 6);
  await button(page, "Share").click();
  const snippets = [];
  for (const label of ["Element", "Frame"]) {
    await button(page, `Copy ${label}`).click();
    await page.locator(".snippet", { hasText: label }).getByText("Copied").waitFor();
    snippets.push(await page.evaluate(() => navigator.clipboard.readText()));
  }
  await host(page, snippets.join(""));
  for (const figure of [page.locator("tile-scope"), page.frameLocator("iframe").locator("tile-scope")]) {
    assert.equal(await (await ready(figure)).getByLabel("Shown tensor").inputValue(), "gate");
    assert.equal(await figure.getByLabel("Tile count").inputValue(), "6");
  }
}, { allowed: [...options.allowed, "blob:"], permissions: ["clipboard-read", "clipboard-write"] });

pageTest("the manual's figures and its JavaScript run", async (page) => {
  await settle(page);
  let [figures, scripts] = [0, 0];
  for (const name of readdirSync("docs").filter((file) => file.endsWith(".md") && file !== "SUMMARY.md")) {
    await page.goto(`${SITE}docs/${name.replace(".md", ".html")}`);
    for (const figure of await page.locator("tile-scope").all()) {
      assert.equal(await (await ready(figure)).locator(".fault, .notice").count(), 0, name);
      figures++;
    }
    for (const [, script] of readFileSync(`docs/${name}`, "utf8").matchAll(/```js\n([^]*?)```/g)) {
      const module = script.replace('"tilescope"', `"${SITE}pkg/tilescope.js"`);
      await page.evaluate(async (text) => void (await import(URL.createObjectURL(new Blob([text], { type: "text/javascript" })))), module);
      scripts++;
    }
  }
  assert.ok(figures >= 5 && scripts >= 1);
}, { allowed: ["blob:"] });

pageTest("a figure's attributes set the compiler's switches", async (page) => {
  await host(page, `${SCRIPT}<tile-scope tiles="2" panes="inputs" half normce keep-float="Neg, Abs" random-inputs rounded-constants>g (float[4] x) => (y) { h = Abs (x) y = Neg (h) }</tile-scope>`);
  const figure = await ready(page.locator("tile-scope"));
  await panel(figure, "Precision");
  assert.ok(await figure.getByLabel("NormCE", { exact: true }).isChecked());
  assert.equal(await figure.getByLabel("Keep in float").inputValue(), "Neg, Abs");
  await page.waitForTimeout(300);
  await page.goto(await figure.getByRole("link", { name: "Open in Tilescope" }).getAttribute("href"));
  await (await panel(page, "Precision")).getByLabel("Keep in float").waitFor();
  await button(page, "Export").click();
  assert.match(await page.getByLabel("Command", { exact: true }).inputValue(), /--keep-float Neg --keep-float Abs --half --normce --random-inputs --rounded-constants$/);
}, options);

pageTest("a figure in the manual keeps its keys, and a dialog gives the focus back", async (page) => {
  const address = `${SITE}docs/codelets.html`;
  await page.goto(address);
  const figure = await ready(page.locator("tile-scope"));
  await page.evaluate(() => document.addEventListener("keydown", ({ key }) => (document.body.dataset.heard = key)));
  await figure.getByLabel("C++ source").click();
  await page.keyboard.press("ControlOrMeta+End");
  await page.keyboard.type("// s?");
  for (const part of [figure.getByLabel("C++ source"), figure.locator(".heat-map"), figure.getByLabel("Tiles", { exact: true }), figure.getByRole("tab", { name: "C++" })]) {
    for (const key of ["ArrowRight", "ArrowLeft"]) await part.press(key);
  }
  assert.deepEqual([page.url(), await page.evaluate(() => document.body.dataset.heard)], [address, undefined]);
  await figure.getByRole("tab", { name: "C++" }).click();
  assert.match(await figure.getByLabel("C++ source").innerText(), /\/\/ s\?$/);

  const isFocused = (control) => control.evaluate((element) => element.matches(":focus"));
  await figure.getByRole("tab", { name: "Graph" }).click();
  await button(figure, "Add op").click();
  await button(figure, "Close").click();
  assert.ok(await isFocused(button(figure, "Add op")));
  await page.goto(SITE);
  for (const name of ["Examples", "Saved", "Share", "Export"]) {
    for (const close of [() => button(page, "Close").click(), () => page.keyboard.press("Escape")]) {
      await button(page, name).click();
      await close();
      await page.locator("dialog").waitFor({ state: "detached" });
      assert.ok(await isFocused(button(page, name)), name);
    }
  }
}, { allowed: ["blob:"] });

pageTest("an attribute that does not exist gets a message, and HTML's own do not", async (page) => {
  await host(page, `${SCRIPT}<tile-scope id="a" class="b" data-c tile="2" colour="tiles">g (float[4] x) => (y) { y = Neg (x) }</tile-scope>`);
  const faults = await (await ready(page.locator("tile-scope"))).getByRole("alert").allInnerTexts();
  assert.deepEqual(faults.map((text) => text.split(";")[0]), ["Tilescope: there is no attribute tile, but there is tiles.", "Tilescope: there is no colour tiles"]);
}, options);
