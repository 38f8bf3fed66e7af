import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { settle, SITE } from "../browser.js";
import { asFile, button, download, fill, modelText, openExample, openFiles, overtype, pageTest, scratch, setModelText, shareLink, sight, tab, visit } from "./support.js";

const fixture = (name) => readFileSync(`tests/fixtures/${name}`);

/** Makes a fixture the browser's only saved work. */
function store(page, name) {
  return page.evaluate(async ({ work, files }) => {
    const opening = indexedDB.open("tilescope");
    await new Promise((resolve) => opening.addEventListener("success", resolve));
    const transaction = opening.result.transaction(["works", "files"], "readwrite");
    transaction.objectStore("works").clear();
    transaction.objectStore("works").put(work);
    for (const [key, bytes] of Object.entries(files)) transaction.objectStore("files").put(new Blob([Uint8Array.from(bytes)]), key);
    await new Promise((resolve) => transaction.addEventListener("complete", resolve));
  }, JSON.parse(fixture(name)));
}

/** Opens Saved, and gives each row's name and marks. */
async function savedRows(page) {
  if (!(await page.locator("dialog").count())) await button(page, "Saved").click();
  await page.locator(".works li").first().waitFor();
  return page.locator(".works li").evaluateAll((rows) => rows.map((row) => [row.querySelector(".link").textContent, ...(row.textContent.match(/open now|unchanged/g) ?? [])].join(", ")));
}

pageTest("work comes back after a reload and in a new tab, with its files and its view", async (page) => {
  await openFiles(page, ["model.onnx", "weights.bin", "inputs.npz"].map((name) => `tests/cases/input/external_data/${name}`));
  await fill(page, "Tile count", 3);
  await button(page, "Tile").click();
  await tab(page, "Why");
  const before = await sight(page);
  await page.reload();
  assert.deepEqual(await sight(page), before);
  assert.deepEqual(await sight(await visit(page.context())), before);
});

pageTest("two tabs keep their own work, and an example destroys none", async (first) => {
  await setModelText(first, "one (float[4] a) => (b) { b = Neg (a) }");
  const second = await visit(first.context());
  await setModelText(second, "two (float[4] a) => (b) { b = Abs (a) }");
  await first.bringToFront();
  await fill(first, "Tile count", 5);
  for (const [page, name] of [[first, "one"], [second, "two"]]) {
    await page.bringToFront();
    await page.reload();
    assert.ok((await modelText(page)).startsWith(name));
  }
  await openExample(second, "Split");
  await second.reload();
  await button(second, "Saved").click();
  await button(second, "two").click();
  await settle(second);
  assert.match(await modelText(second), /Abs/);
});

pageTest("a link opens the same project in a fresh profile, and one too large is offered as a file", async (page) => {
  for (const title of ["NormCE over many rows", "Six workers"]) {
    await openExample(page, title);
    await fill(page, "Tile count", 9);
    const [link, profile] = [await shareLink(page), await page.context().browser().newContext({ viewport: page.viewportSize() })];
    assert.deepEqual(await sight(await visit(profile, link)), await sight(page));
    await profile.close();
  }
  const noise = Array.from({ length: 20_000 }, (_, index) => Math.sin(index).toFixed(5));
  await openFiles(page, asFile("large.onnxtxt", Buffer.from(`g () => (w) <float[20000] w = {${noise}}> {}`)));
  await button(page, "Share").click();
  assert.match(await page.getByRole("alert").innerText(), /a link holds about/);
  assert.match(await download(page, "Download the project", scratch()), /g\.tilescope$/);
});

pageTest("each stored format's fixture opens whole", async (page) => {
  await openFiles(page, "tests/fixtures/project-1.tilescope");
  const expected = await sight(page);
  assert.deepEqual([expected[0], expected[2], ...expected.slice(-2)], ["total", "float[2, 4]", "Inputs", "Costs"]);
  assert.match(expected[1], /^Fits/);

  const linked = await visit(page.context(), SITE + fixture("link-1.txt"));
  assert.deepEqual(await sight(linked), expected);

  await store(linked, "saved-1.json");
  assert.deepEqual(await sight(await visit(page.context())), expected);

  await linked.bringToFront();
  await linked.goto(SITE + fixture("link-1-example.txt"));
  await linked.locator(".tensor .type", { hasText: "float16[1, 32, 768]" }).waitFor();
});

pageTest("format 2 opens whole, as a file, a link and saved work", async (page) => {
  await openFiles(page, "tests/fixtures/project-2.tilescope");
  const expected = await sight(page);
  assert.match(expected[3], /min 11, mean 27.5, max 44/);
  assert.deepEqual(await sight(await visit(page.context(), SITE + fixture("link-2.txt"))), expected);
  await store(page, "saved-2.json");
  assert.deepEqual(await sight(await visit(page.context())), expected);
});

pageTest("format 3 opens with its image and its layout, as a file, a link and saved work", async (page) => {
  await openFiles(page, "tests/fixtures/project-3.tilescope");
  const expected = await sight(page);
  assert.match(expected[3], /min -2, .*max 2/);
  assert.equal(await button(page, "Channels").getAttribute("aria-pressed"), "true");
  assert.deepEqual(await sight(await visit(page.context(), SITE + fixture("link-3.txt"))), expected);
  await store(page, "saved-3.json");
  assert.deepEqual(await sight(await visit(page.context())), expected);
});

pageTest("a cut or newer file or link is explained, and changes nothing", async (page) => {
  await fill(page, "Tile count", 7);
  const before = await sight(page);
  const attempts = [
    [() => openFiles(page, asFile("cut.tilescope", fixture("project-1.tilescope").subarray(0, 400))), /not a whole Tilescope project/],
    [() => openFiles(page, "tests/fixtures/project-newer.tilescope"), /format 9999, from a newer Tilescope/],
    [() => page.goto(SITE + fixture("link-1.txt").subarray(0, 500)), /not a whole link/],
  ];
  for (const [attempt, words] of attempts) {
    await attempt();
    await page.getByText(words).waitFor();
    assert.deepEqual(await sight(page), before);
  }
});

pageTest("if storage is full or denied, the page says so and offers a download", async (page) => {
  for (const [object, method, name] of [["IDBObjectStore", "put", "QuotaExceededError"], ["IDBFactory", "open", "SecurityError"]]) {
    await page.addInitScript(`${object}.prototype.${method} = () => { throw new DOMException("on purpose", "${name}"); }`);
    await page.reload();
    await fill(page, "Tile count", 7);
    assert.match(await page.getByRole("alert").innerText(), /not being saved/);
    assert.match(await download(page, "Download the project", scratch()), /\.tilescope$/);
  }
});

pageTest("an edited example has one row, which outlasts a new visit and another example", async (first) => {
  await openExample(first, "Split");
  await fill(first, "Tile count", 5);
  const page = await visit(first.context());
  await first.close();
  await tab(page, "Why");
  assert.deepEqual(await savedRows(page), ["Split, open now"]);
  await button(page, "Rename").click();
  await fill(page, "New name", "Five tiles");
  await button(page, "Close").click();
  await openExample(page, "FP8");
  assert.deepEqual(await savedRows(page), ["FP8, open now, unchanged", "Five tiles"]);
  await button(page, "Five tiles").click();
  await page.locator(".guide", { hasText: "Split becomes" }).waitFor();
  await fill(page, "IPUs", 2);
  assert.equal(await page.getByLabel("Tile count").inputValue(), "5");
  assert.deepEqual(await savedRows(page), ["Five tiles, open now"]);
});

pageTest("undo across examples leaves my project its record, and a double click does not delete it", async (page) => {
  await openExample(page, "Split");
  await openExample(page, "Start from nothing");
  await fill(page, "Tile count", 3);
  await setModelText(page, "mine (float[4] a) => (b) { b = Neg (a) }");
  for (let step = 0; step < 3; step++) await button(page, "Undo").click();
  assert.match(await page.locator(".guide").innerText(), /^Split/);
  await settle(page);
  await page.reload();
  const rows = ["Split, open now, unchanged", "Start from nothing"];
  assert.deepEqual(await savedRows(page), rows);

  await button(page, "Delete").last().dblclick();
  await page.getByText("This cannot be undone.").waitFor();
  assert.deepEqual(await savedRows(page), rows);
  await button(page, "Delete for good").click();
  await button(page, "Start from nothing").waitFor({ state: "detached" });
});

pageTest("a link stays in the address until its project is saved", async (page) => {
  await page.context().route("**/tilescope_bg.wasm", (route) => route.fulfill({ status: 302, headers: { Location: "on purpose" } }));
  const linked = await visit(page.context(), SITE + fixture("link-1.txt"));
  await linked.getByText(/could not be loaded.*reload/).waitFor();
  await page.context().unrouteAll();
  await linked.reload();
  await linked.locator(".tensor .type", { hasText: "float[2, 4]" }).waitFor();
  await linked.waitForURL(SITE);
  await fill(linked, "Tile count", 9);
  await linked.reload();
  assert.equal(await linked.getByLabel("Tile count").inputValue(), "9");
});

pageTest("what is typed in a field is kept when the page is left without Enter", async (first) => {
  await tab(first, "C++");
  await first.getByLabel("Flags").pressSequentially("-DKEPT");
  await settle(first);
  await first.close();
  const page = await visit(first.context());
  assert.equal(await page.getByLabel("Flags").inputValue(), "-DKEPT");

  await overtype(page.getByLabel("Tile count"), 7);
  const [question] = await Promise.all([page.waitForEvent("dialog"), page.close({ runBeforeUnload: true })]);
  await question.dismiss();
  await settle(page);
  await page.close();
  assert.equal(await (await visit(first.context())).getByLabel("Tile count").inputValue(), "7");
});

pageTest("Share and Export list the files that go out, and one that nothing uses stays behind", async (page) => {
  const outgoing = async (dialog) => {
    await button(page, dialog).click();
    const text = await page.getByLabel("What goes out").innerText();
    await button(page, "Close").click();
    return text;
  };
  await openFiles(page, "tests/fixtures/project-1-unused.tilescope");
  assert.match(await page.getByLabel("Files").innerText(), /deleted\.npy\s+not in use[^]*left\.npy\s+not in use/);
  await button(page, "Remove deleted.npy").click();
  await page.getByLabel("File…").setInputFiles(asFile("large.txt", `1 2 3 4.${randomBytes(40_000).join("")}`));
  await page.locator(".tensor .summary", { hasText: "max -1" }).waitFor();
  for (const dialog of ["Share", "Export"]) assert.match(await outgoing(dialog), /these files:\s+large\.txt — .*values of x\s+Not in use, and left out: left\.npy\./);

  await page.getByLabel("Values", { exact: true }).selectOption("constant");
  assert.match(await outgoing("Share"), /and no files\./);
  const linked = await visit(page.context(), await shareLink(page));
  await linked.locator(".tensor .summary", { hasText: "min -1, mean -1" }).waitFor();
  assert.equal(await linked.getByLabel("Files").count(), 0);
});

pageTest("saving goes on after the database is closed, and where a Blob is refused", async (page) => {
  await page.evaluate(() => {
    const [transaction, put] = [IDBDatabase.prototype.transaction, IDBObjectStore.prototype.put];
    IDBDatabase.prototype.transaction = function (...given) {
      IDBDatabase.prototype.transaction = transaction;
      this.close();
      return transaction.apply(this, given);
    };
    IDBObjectStore.prototype.put = function (value, key) {
      if (value instanceof Blob) throw new DOMException("no Blobs", "DataCloneError");
      return put.call(this, value, key);
    };
  });
  await openFiles(page, ["model.onnx", "weights.bin", "inputs.npz"].map((name) => `tests/cases/input/external_data/${name}`));
  await fill(page, "Tile count", 3);
  const seen = await sight(page);
  assert.equal((await savedRows(page)).length, 1);
  await page.reload();
  assert.deepEqual(await sight(page), seen);
});

pageTest("the theme and the grouping of Costs are remembered", async (page) => {
  await button(page, "Switch between light and dark").click();
  await tab(page, "Costs");
  await button(page, "By type").click();
  await page.reload();
  await tab(page, "Costs");
  assert.equal(await page.locator("html").getAttribute("data-theme"), "dark");
  assert.equal(await button(page, "By type").getAttribute("aria-pressed"), "true");
});

pageTest("a worker's script that is missing is named, and a reload is offered", async (page) => {
  await page.context().route("**/app/worker.js", (route) => route.fulfill({ status: 302, headers: { Location: "on purpose" } }), { times: 1 });
  await page.reload();
  await page.getByText(/its script, worker\.js, could not be fetched/).waitFor();
  await button(page, "Reload").click();
  await page.locator(".fit", { hasText: "Fits" }).waitFor();
});
