import assert from "node:assert/strict";
import { execFileSync, execSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { inflateRawSync } from "node:zlib";
import { InferenceSession, Tensor } from "onnxruntime-web";
import { asFile, button, download, fill, openExample, openFiles, pageTest, panel, scratch, setModelText, tab } from "./support.js";

const PATH = `${dirname(process.env.TILESCOPE)}:${process.env.PATH}`;

pageTest("the command repeats the page's run, from the project and from the exported files", async (page) => {
  const folder = scratch();
  await openFiles(page, "tests/fixtures/project-1.tilescope");
  await button(page, "Export").click();
  for (const name of ["kept.tilescope", "model.onnx", "model.onnxtxt", "codelets.cpp", "inputs.npz", "outputs.npz", "report.json"]) await download(page, name, folder);
  const line = await page.getByLabel("Command", { exact: true }).inputValue();
  for (const command of [line, line.replace("model.onnx", "model.onnxtxt"), "tilescope run kept.tilescope"]) {
    execSync(`${command} --outputs again.npz --report again.json`, { cwd: folder, env: { PATH }, stdio: "pipe" });
    assert.ok(readFileSync(join(folder, "again.npz")).equals(readFileSync(join(folder, "outputs.npz"))), command);
    const [again, report] = ["again.json", "report.json"].map((name) => JSON.parse(readFileSync(join(folder, name))));
    assert.deepEqual([again.cycles, again.memory, again.steps], [report.cycles, report.memory, report.steps]);
  }
  assert.match(execFileSync(process.env.TILESCOPE, ["plan", "kept.tilescope", "--tiles", "77"], { cwd: folder, stdio: "pipe" }).toString(), /bow, 2 IPUs of 77 tiles/);
});

pageTest("tables, the trace and pictures keep odd names as text", async (page) => {
  const folder = scratch();
  await setModelText(page, String.raw`"../a\\b" (float[4] x) => ("<b>\",") { "=1+1" = Neg (x) "<b>\"," = Abs ("=1+1") }`);
  await button(page, "Export").click();
  assert.match(await download(page, "___a_b.tilescope", folder), /___a_b\.tilescope$/);
  for (const table of ["ops.csv", "steps.csv"]) assert.match(readFileSync(await download(page, table, folder), "utf8"), /\n"'=1\+1",.*\n"'<b>"",",/);
  assert.equal(readFileSync(await download(page, "tiles.csv", folder), "utf8").trim().split("\n").length, 1 + 12);
  const { traceEvents } = JSON.parse(readFileSync(await download(page, "trace.json", folder)));
  assert.deepEqual(traceEvents.filter(({ ph, tid }) => ph === "X" && tid === 1).map(({ name }) => name), ["=1+1", '<b>",']);
  for (const [label, pane] of [["Model", ".editor"], ["Tensor", ".tensor"], ["Chip", ".chip"], ["Bottom pane", ".drawer"]]) {
    const [picture, { width }] = [readFileSync(await download(page, label, folder)), await page.locator(pane).boundingBox()];
    assert.ok(Math.abs(picture.readUInt32BE(16) - 2 * width) <= 2, label);
  }
});

/** Enough for our own small archives, whose entries are all deflated and give their sizes first. */
function unzip(bytes, folder) {
  for (let at = 0; bytes.readUInt32LE(at) === 0x04034b50; ) {
    const nameEnd = at + 30 + bytes.readUInt16LE(at + 26);
    const start = nameEnd + bytes.readUInt16LE(at + 28);
    const path = join(folder, bytes.toString("utf8", at + 30, nameEnd));
    at = start + bytes.readUInt32LE(at + 18);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, inflateRawSync(bytes.subarray(start, at)));
  }
}

pageTest("the command runs in the archive, with C++ in several files", async (page) => {
  const folder = scratch();
  await openFiles(page, [
    asFile("twice.onnxtxt", 'twice (float[2, 4] x) => (y) { y = tilescope.TileMap <vertex = "Twice", tiles = [0, 1]> (x) }'),
    asFile("a.cpp", '#include "factor.hpp"\nstatic_assert(FACTOR == 2);'),
    asFile("b.cpp", '#include <poplar/Vertex.hpp>\n#include <lib/factor.hpp>\nstruct Twice : poplar::Vertex { poplar::InOut<poplar::Vector<float>> v; void compute() { for (float &e : v) e *= FACTOR; } };'),
    asFile("factor.hpp", "#define FACTOR 2\n"),
  ]);
  await button(page, "Export").click();
  const expected = readFileSync(await download(page, "outputs.npz", scratch()));
  unzip(readFileSync(await download(page, "twice.zip", scratch())), folder);
  const line = await page.getByLabel("Command", { exact: true }).inputValue();
  execSync(`${line} --outputs typed.npz && sh run.sh --outputs scripted.npz`, { cwd: folder, env: { PATH }, stdio: "pipe" });
  for (const name of ["typed.npz", "scripted.npz"]) assert.ok(readFileSync(join(folder, name)).equals(expected), name);
});

pageTest("the report can hold the mappings and vertices that the page shows", async (page) => {
  await page.locator(".heat-map").press("ArrowUp");
  for (let row = 0; row < 9; row++) await page.keyboard.press("ArrowDown");
  const [, tile] = /^y\[0, 9, 0\] = .* tile (\d+)/.exec(await page.getByLabel("Element under the cursor").innerText());
  await fill(page, "Open tile number", tile);
  const shares = (await page.locator(".vertex", { hasText: "NormCE" }).locator(".workers li").allInnerTexts()).map(Number);
  await button(page, "Export").click();
  await page.getByLabel("with vertices").check();
  for (const [mappings, names] of [["shown", ["y"]], ["all", ["bias", "scale", "x", "y"]]]) {
    await page.getByLabel("Mappings in the report").selectOption(mappings);
    const { tensors, steps } = JSON.parse(readFileSync(await download(page, "report.json", scratch())));
    assert.deepEqual(Object.keys(tensors).filter((name) => tensors[name].mapping).toSorted(), names);
    assert.equal(tensors.y.mapping.find(([, begin, end]) => begin <= 9 * 768 && 9 * 768 < end)[0], Number(tile));
    const own = steps.flatMap(({ vertices }) => vertices ?? []).filter((vertex) => vertex.tile === Number(tile) && vertex.codelet.startsWith("NormCE"));
    assert.deepEqual([own.length > 0, own.flatMap((vertex) => vertex.shares)], [true, shares]);
  }
});

/** Whether a part of a pane differs between two of its pictures. */
async function differs(page, pane, part, pictures) {
  const outer = await page.locator(pane).boundingBox();
  const inner = await part.boundingBox();
  const area = [inner.x - outer.x, inner.y - outer.y, inner.width, inner.height].map((length) => Math.round(2 * length));
  const pixels = (picture) => page.evaluate(async ([bytes, rect]) => {
    const context = new OffscreenCanvas(rect[2], rect[3]).getContext("2d");
    context.drawImage(await createImageBitmap(new Blob([Uint8Array.from(atob(bytes), (letter) => letter.charCodeAt(0))]), ...rect), 0, 0);
    return context.getImageData(0, 0, rect[2], rect[3]).data.join();
  }, [picture, area]);
  return (await pixels(pictures[0])) !== (await pixels(pictures[1]));
}

pageTest("a picture shows each drop-down and tick box as it is set", async (page) => {
  const picture = async () => {
    await button(page, "Export").click();
    const path = await download(page, "Model", scratch());
    await button(page, "Close").click();
    return readFileSync(path, "base64");
  };
  await openExample(page, "Split");
  await tab(page, "Inputs");
  await panel(page, "Choices");
  const pictures = [await picture()];
  await page.getByLabel("Element type").selectOption("float16");
  await page.getByLabel("In place").uncheck();
  await page.locator(".tensor .type", { hasText: "float16" }).waitFor();
  pictures.push(await picture());
  const changes = [];
  for (const label of ["Element type", "In place", "Gradients"]) changes.push(await differs(page, ".editor", page.getByLabel(label), pictures));
  assert.deepEqual(changes, [true, true, false]);
});

pageTest("onnxruntime runs an exported model whose text names no opset", async (page) => {
  await setModelText(page, `g (float[2, 2] x) => (y) <int64 from = {5}, int64 to = {7}, int64 by = {1}> {
    p = Gemm (x, x)  n = Cast <to = 7> (p)  r = Range (from, to, by)  y = Mod (n, r) }`);
  await button(page, "Export").click();
  const session = await InferenceSession.create(readFileSync(await download(page, "model.onnx", scratch())));
  const { y } = await session.run({ x: new Tensor("float32", [1, 2, 3, 4], [2, 2]) });
  assert.deepEqual([...y.data], [2n, 4n, 0n, 4n]);
});
