import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { command, fill, pageTest } from "./support.js";

pageTest("it opens on real activations, and a tile shows its vertices", async (page) => {
  const { report } = command(readFileSync("static/examples/normce-rows.onnxtxt"), ["--tiles", "12"]);
  assert.match(await page.locator(".verdict").innerText(), new RegExp(`Fits\\s+tile ${report.memory.fullest_tile}: `));
  assert.equal(await page.locator(".tensor .type").innerText(), "float16[1, 32, 768]");
  await fill(page, "Open tile number", 11);
  const tile = await page.getByRole("group", { name: "Opened tile" }).innerText();
  assert.match(tile, /NormCEInfSplitVertex<half,2,true>[^]*upstream estimates[^]*work_ofs 0 256 512 768 1024 1280/);
});
