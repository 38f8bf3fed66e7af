// From the command to a person: a server, a page on disk, a project and a link.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { settle, SITE } from "../browser.js";
import { button, download, fill, openFiles, pageTest, scratch, tab, visit } from "./support.js";

const folder = scratch();
const MODEL = join(folder, "secret.onnxtxt");
writeFileSync(MODEL, `secret (float[N, 16] x) => (y) <float[16, 8] w = {${Array(128).fill(0.5)}}> { y = MatMul (x, w) }`);
const FLAGS = ["--tiles", "3", "--dim", "N=24"];
const plan = (...more) => execFileSync(process.env.TILESCOPE, ["plan", MODEL, ...FLAGS, ...more], { encoding: "utf8", cwd: folder });
const CYCLES = Number(plan().match(/an estimated (\d+) \(/)[1]).toLocaleString("en");

async function assertPlanned(page, hasValues) {
  await page.locator(".time", { hasText: `${CYCLES} cycles` }).waitFor();
  await settle(page);
  assert.match(await page.locator(".tensor .legend").innerText(), hasValues ? /min .* max/ : /No values: the weights/);
}

pageTest("view serves the model, and no other file, under a secret on loopback", async (page) => {
  const server = spawn(process.env.TILESCOPE, ["view", MODEL, ...FLAGS]);
  try {
    const address = new URL(String(await once(server.stdout, "data")).match(/http\S+/)[0]);
    assert.equal(address.hostname, "127.0.0.1");
    await assertPlanned(await visit(page.context(), address.href), true);
    for (const path of ["/served.tilescope", "/index.html", "secret.onnxtxt", "..%2fCargo.toml"]) {
      assert.equal((await fetch(new URL(path, address))).status, 404, path);
    }
  } finally {
    server.kill();
  }
}, { allowed: ["http://127.0.0.1:"] });

pageTest("a page on disk is live, and holds weights only if asked", async (page) => {
  assert.match(plan("--html", "bare.html"), /no weights and no inputs' values/);
  plan("--html", "whole.html", "--with-values");
  await page.context().setOffline(true);
  await assertPlanned(await visit(page.context(), pathToFileURL(join(folder, "whole.html")).href), true);
  const bare = await visit(page.context(), pathToFileURL(join(folder, "bare.html")).href);
  await assertPlanned(bare, false);
  assert.match(await bare.locator("footer").innerText(), /no weights/);
  await tab(bare, "Text");
  assert.doesNotMatch(await bare.getByLabel("The model's text").innerText(), /0\.5/);
  await fill(bare, "Tile count", 1);
  assert.ok(!(await bare.locator(".time").innerText()).includes(CYCLES));
}, { allowed: ["file:", "blob:", "data:"] });

pageTest("the command's link, project and trace are of its plan, and the page exports a page too", async (page) => {
  const link = plan("--link", SITE, "--project", "p.tilescope", "--trace", "t.json").match(/link +(\S+)/)[1];
  await assertPlanned(await visit(page.context(), link), false);
  const slices = JSON.parse(readFileSync(join(folder, "t.json"))).traceEvents.filter(({ ph, tid }) => ph === "X" && tid > 1);
  assert.equal(slices.reduce((sum, { args }) => sum + args.estimated_cycles, 0).toLocaleString("en"), CYCLES);
  await openFiles(page, join(folder, "p.tilescope"));
  await assertPlanned(page, true);
  await button(page, "Export").click();
  await assertPlanned(await visit(page.context(), pathToFileURL(await download(page, "secret.html", folder)).href), false);
}, { allowed: ["file:", "blob:", "data:"] });
