import assert from "node:assert/strict";
import { settle } from "../browser.js";
import { asFile, button, command, drag, fill, modelText, openExample, pageTest, panel, point, setModelText, tab } from "./support.js";

const box = (page, name) => page.locator(`.box[data-name="${name}"]`);

async function add(page, name) {
  await button(page, "Add op").click();
  await page.locator(".palette button", { has: page.getByText(name, { exact: true }) }).click();
  await settle(page);
}

async function connect(page, from, to, port) {
  await drag(page, await point(box(page, from).locator(".port.out")), await point(box(page, to).locator(".port.in").nth(port)));
}

async function assertAgreesWithCommand(page, tiles, tensor) {
  const { printed, report } = command(await modelText(page), ["--tiles", String(tiles), "--mapping", tensor]);
  const headline = await page.locator(".verdict").innerText();
  assert.ok(headline.includes(`${report.cycles.total.toLocaleString("en")} cycles`), headline);
  assert.ok(headline.includes(`tile ${report.memory.fullest_tile}:`), headline);

  await page.getByLabel("Shown tensor").selectOption(tensor);
  await settle(page);
  await page.locator(".heat-map").focus();
  const values = printed.match(new RegExp(`output +${tensor}: .* = \\{(.*)\\}`))[1].split(", ");
  for (const [column, key] of ["ArrowLeft", "ArrowRight", "ArrowRight"].entries()) {
    await page.keyboard.press(key);
    const reading = await page.getByLabel("Element under the cursor").innerText();
    assert.ok(reading.includes(`${column}] = ${values[column]} · tile ${report.tensors[tensor].mapping[0][0]} `), `${reading} against ${values}`);
  }
}

pageTest("a graph built with the mouse, then edited as text, shows the command's numbers", async (page) => {
  await openExample(page, "Start from nothing");
  await box(page, "x").locator(".face").click();
  await add(page, "Tanh");
  await add(page, "Input");
  await button(page, "Close the form").click();
  await add(page, "Mul");
  await connect(page, "tanh", "mul", 1);
  await connect(page, "input", "mul", 0);
  assert.deepEqual(await page.locator(".edge .label").allTextContents(), Array(3).fill("float[16, 32]"));
  const text = await modelText(page);
  assert.match(text, /mul = Mul \(input, tanh\)/);
  await assertAgreesWithCommand(page, 8, "mul");

  await setModelText(page, text.replace("Mul (input, tanh)", "Sub (tanh, input)  # kept"));
  await fill(page, "Tile count", 3);
  await assertAgreesWithCommand(page, 3, "mul");

  await page.getByRole("tab", { name: "Graph" }).click();
  await page.getByRole("button", { name: "Tanh tanh" }).click();
  await button(page, "Delete").click();
  assert.match(await modelText(page), /Sub \("", input\) {2}# kept/);
  await button(page, "Undo").click();
  assert.match(await modelText(page), /tanh = Tanh \(x\)/);
  await button(page, "Redo").click();
  assert.doesNotMatch(await modelText(page), /Tanh/);
});

pageTest("a graph can be built and changed with the keyboard alone", async (page) => {
  await openExample(page, "Start from nothing");
  await page.getByRole("button", { name: "Tensor x" }).press("Enter");
  await button(page, "Add op").press("Enter");
  await page.getByLabel("Search the ops").waitFor();
  await page.keyboard.type("resh");
  await page.keyboard.press("Enter");
  await settle(page);
  await fill(page, "Numbers for shape", "4, 2, -1");
  assert.equal(await page.locator(".tensor .type").innerText(), "float[4, 2, 64]");
  await page.getByLabel("Index along the axis").press("ArrowRight");
  await page.getByLabel("Index along the axis").press("ArrowRight");
  await settle(page);
  await page.locator(".heat-map").press("ArrowDown");
  assert.match(await page.getByLabel("Element under the cursor").innerText(), /^reshape\[1, 1, 0\] = /);
  await page.getByLabel("Tiles", { exact: true }).press("ArrowRight");
  assert.equal(await page.getByLabel("Tile count").inputValue(), "9");
});

pageTest("a form sets an attribute and leaves the comments", async (page) => {
  await page.getByRole("button", { name: "NormCE y" }).click();
  await page.getByLabel("strategy").selectOption("group_norm");
  await page.getByRole("tab", { name: "Why" }).click();
  await page.getByText("Group norm, because").waitFor();
  assert.match(await modelText(page), /# the number of rows[^]*strategy = "group_norm"/);
});

pageTest("the editor completes ops and attributes", async (page) => {
  await setModelText(page, "g (float[2, 4] x) => (y) {\n}");
  await page.keyboard.press("ArrowLeft");
  await page.keyboard.type("y = LogSo");
  await page.getByRole("option", { name: "LogSoftmax" }).click();
  await page.keyboard.type(" <ax");
  await page.getByRole("option", { name: "axis" }).click();
  assert.match(await modelText(page), /y = LogSoftmax <axis = -1/);
});

pageTest("inputs come from generators, typed values and files", async (page) => {
  await setModelText(page, "g (float[2, 4] x) => (y) { y = Neg (x) }");
  await page.getByRole("tab", { name: "Inputs" }).click();
  await page.getByLabel("Values", { exact: true }).selectOption("range");
  await fill(page, "step", 2);
  assert.equal(await page.locator(".tensor .summary").innerText(), "min -14, mean -7, max 0");
  await page.getByLabel("Values", { exact: true }).selectOption("typed in");
  await fill(page, "Typed values", "[[1 2 3 4], [5, 6, 7, nan]]");
  assert.match(await page.locator(".tensor .legend").innerText(), /1 NaN[^]*min -7/);

  const folder = "tests/cases/input/external_data";
  await page.getByLabel("Open", { exact: true }).setInputFiles(["model.onnx", "weights.bin", "inputs.npz"].map((name) => `${folder}/${name}`));
  await page.locator(".tensor .type", { hasText: "float[4]" }).waitFor();
  assert.equal(await page.getByLabel("Values", { exact: true }).inputValue(), "inputs.npz");
  assert.match(await modelText(page), /"location": "weights.bin"/);
});

pageTest("what is typed goes to the box that it was typed for, whatever is clicked next", async (page) => {
  await setModelText(page, "g (float[2, 2] x, float[2, 2] z) => (p, q) <float16[2] w = {1.0, 2.0}, float16[2] b = {3.0, 4.0}> {\n p = Softmax (x)\n q = Softmax (z)\n}");
  await tab(page, "Graph");
  for (const [name, label, typed, next] of [["w", "Values", "2000, 3000", "b"], ["x", "Shape", "5, 2", "z"], ["p", "axis", "0", "q"]]) {
    await box(page, name).locator(".face").click();
    await page.getByLabel(label, { exact: true }).fill(typed);
    await box(page, next).locator(".face").click();
    await settle(page);
    assert.notEqual(await page.getByLabel(label, { exact: true }).inputValue(), typed);
  }
  assert.equal(await modelText(page), "g (float[5, 2] x, float[2, 2] z) => (p, q) <float16[2] w = {2000.0, 3000.0}, float16[2] b = {3.0, 4.0}> {\n p = Softmax <axis = 0> (x)\n q = Softmax (z)\n}");
});

pageTest("Delete takes the wire that was clicked, and not the op before it", async (page) => {
  await setModelText(page, "g (float[2] a, float[3] b, float[4] c) => (y) { y = Concat <axis = 0> (a, b, c) }");
  await tab(page, "Graph");
  await box(page, "y").locator(".face").click();
  await page.locator(".edge .label", { hasText: "float[3]" }).click();
  assert.match(await page.getByLabel("Selected box").innerText(), /^Wire b[^]*input 1 of Concat y/);
  await page.keyboard.press("Delete");
  assert.match(await modelText(page), /y = Concat <axis = 0> \(a, c\)/);
});

pageTest("Ctrl+Z in a field takes back what is typed, and then the last change", async (page) => {
  await tab(page, "Inputs");
  await page.getByRole("group", { name: "Input x" }).getByLabel("Values", { exact: true }).selectOption("constant");
  await fill(page, "value", 3);
  await page.keyboard.type("77");
  for (const expected of ["3", "1"]) {
    await page.keyboard.press("ControlOrMeta+z");
    await settle(page);
    assert.equal(await page.getByLabel("value", { exact: true }).inputValue(), expected);
  }
});

pageTest("a count that is not whole is refused, and changes nothing", async (page) => {
  await openExample(page, "A counted loop");
  await tab(page, "Inputs");
  await panel(page, "Parallelism");
  for (const [label, kept] of [["Most trips", ""], ["Tile count", "8"], ["Shards", "1"], ["Open tile number", ""]]) {
    await fill(page, label, 2.9);
    assert.match(await page.locator(".notice").innerText(), /^2\.9 is not .* is unchanged/);
    assert.equal(await page.getByLabel(label, { exact: true }).inputValue(), kept);
  }
  await fill(page.getByRole("group", { name: "Input n" }), "value", 2.9);
  assert.match(await page.locator(".fault").innerText(), /2\.9 is not a value of type int64/);
});

pageTest("an input's card shows the type that its file gives it", async (page) => {
  await setModelText(page, "g (float[N, 3] x) => (y) { y = Neg (x) }");
  await tab(page, "Inputs");
  await page.getByLabel("File…").setInputFiles(asFile("rows.txt", "1 2 3\n4 5 6\n"));
  await page.getByText("which makes it float[2, 3]").waitFor();
  assert.equal(await page.getByLabel("Size of N").innerText(), "2, as in the file for x");
});

pageTest("a weight takes a generator, tensors are renamed, and a new op comes into view", async (page) => {
  await openExample(page, "Start from nothing");
  await setModelText(page, "g (float[8, 64] x) => (x) {}");
  await tab(page, "Graph");
  await add(page, "Weight");
  await fill(page, "Shape", "64x10");
  await fill(page, "Name of weight", "w");
  assert.equal(await page.getByLabel("Values", { exact: true }).inputValue(), "normal");
  await box(page, "x").locator(".face").click();
  for (let zoom = 0; zoom < 6; zoom++) await page.getByLabel("Zoom the graph in").click();
  await add(page, "MatMul");
  const [added, pane] = await Promise.all([point(box(page, "matmul").locator(".face")), page.locator(".graph").boundingBox()]);
  assert.ok(added.y > pane.y && added.y < pane.y + pane.height && added.x > pane.x && added.x < pane.x + pane.width);
  await page.getByLabel("Input B").selectOption("w");
  await fill(page, "Name of matmul", "scores");
  await fill(page, "Name of scores", "x");
  assert.match(await page.locator(".notice").innerText(), /scores keeps its name: x is taken/);
  assert.match(await modelText(page), /float\[64, 10\] w[^]*scores = MatMul \(x, w\)/);
  assert.equal(await page.locator(".tensor .type").innerText(), "float[8, 10]");
});

pageTest("a wire that lands nowhere says so", async (page) => {
  await openExample(page, "Split");
  const from = await point(page.locator(".port.out").first());
  await drag(page, from, { x: from.x + 90, y: from.y - 4 });
  assert.match(await page.locator(".notice").innerText(), /^Nothing was connected/);
});
