import assert from "node:assert/strict";
import { settle } from "../browser.js";
import { asFile, button, modelText, openExample, pageTest, panel, shareLink, sight, tab, visit } from "./support.js";

const STEPS = Number(process.env.STEPS ?? 150);
const TEXTS = ["", "0", "1", "2", "3", "7", "-1", "0.5", "x", "2, 8", "<b>", "99999999999"];
// These only take long, or belong to the second walk.
const AVOIDED = ["Undo", "Redo", "Stop", "Saved", "Export", "Share", "Sweep", "Play"];

let state = Number(process.env.SEED ?? 1) * 7919;
const random = () => (state = (state * 48271) % 2147483647) / 2147483647;
const oneOf = (list) => list[Math.floor(random() * list.length)];

/** Uses one control, chosen by three numbers in [0, 1), and says which. */
function act([[which, across, down], texts, avoided]) {
  const scope = document.querySelector("dialog") ?? document;
  const label = (control) => control.ariaLabel ?? control.textContent;
  const usable = (control) => control.checkVisibility() && !control.disabled && !avoided.includes(label(control));
  const controls = [...scope.querySelectorAll("button, select, input:not([type=file]), canvas, .face")].filter(usable);
  const control = controls[Math.floor(which * controls.length)];
  const pick = (list) => list[Math.floor(across * list.length)];
  const { x, y, width, height } = control.getBoundingClientRect();
  const place = { bubbles: true, clientX: x + across * width, clientY: y + down * height };
  if (control.matches("select, input:not([type=checkbox])")) {
    control.value = control.options ? pick(control.options)?.value : control.type === "range" ? Math.round(across * control.max) : pick(texts);
    for (const type of ["input", "change"]) control.dispatchEvent(new InputEvent(type, place));
  } else {
    for (const type of ["pointermove", "pointerdown", "pointerup", "click"]) control.dispatchEvent(new PointerEvent(type, { ...place, pointerId: 1 }));
  }
  return `${control.tagName} ${label(control).slice(0, 30)} ${control.value ?? ""}`;
}

pageTest("a random walk through the controls leaves no error, and undo returns to the start", async (page) => {
  const project = async () => [await modelText(page), await page.locator(".fit").innerText(), await page.locator(".time").innerText()];
  const [start, walk] = [await project(), []];
  for (let step = 0; step < STEPS; step++) {
    walk.push(await page.evaluate(act, [[random(), random(), random()], TEXTS, AVOIDED]));
    await settle(page);
    assert.equal(await page.getByText("The engine stopped").count(), 0, walk.join("\n"));
  }
  if (await page.locator("dialog").count()) await button(page, "Close").click();
  while (await button(page, "Undo").isEnabled()) await button(page, "Undo").click();
  await settle(page);
  assert.deepEqual(await project(), start, walk.join("\n"));
});

const card = (page, name) => page.getByRole("group", { name: `Input ${name}` });
const face = (page, name) => page.locator(`.box[data-name="${name}"] .face`);

/** Each works on the example "Concat in place", whatever the others have done to it. */
const MOVES = {
  async "type a shape, and click another box"(page) {
    const [name, other] = oneOf([["x", "z"], ["z", "x"]]);
    const shape = `16, ${1 + Math.floor(random() * 40)}`;
    await tab(page, "Graph");
    await face(page, other).click();
    const kept = await page.getByLabel("Shape").inputValue();
    await face(page, name).click();
    await page.getByLabel("Shape").fill(shape);
    await face(page, other).click();
    await tab(page, "Inputs");
    assert.deepEqual([await card(page, name).getByLabel("Shape").inputValue(), await card(page, other).getByLabel("Shape").inputValue()], [shape, kept]);
  },
  async "type a tile count, and click a tile"(page) {
    const count = oneOf([2, 5, 12]);
    await page.getByLabel("Tile count").fill(String(count));
    await page.locator("canvas.tiles").click();
    await page.getByRole("img", { name: new RegExp(`^${count} tiles`) }).waitFor();
  },
  async "give an input a file"(page) {
    await tab(page, "Inputs");
    const input = card(page, oneOf(["x", "z"]));
    const [rows, columns] = (await input.getByLabel("Shape").inputValue()).split(",");
    await input.getByLabel("File…").setInputFiles(asFile("data.txt", Array.from({ length: rows * columns }, () => oneOf([1, 2, 3])).join()));
  },
  async "give an input a generator"(page) {
    await tab(page, "Inputs");
    await card(page, oneOf(["x", "z"])).getByLabel("Values", { exact: true }).selectOption(oneOf(["constant", "range"]));
  },
  async "show a tensor, and select in it"(page) {
    await page.getByLabel("Shown tensor").selectOption(oneOf(["a", "b", "joined", "y"]));
    await settle(page);
    await page.locator(".heat-map").press("Enter");
  },
  async "open another example, and undo that"(page) {
    await openExample(page, "Split");
    await button(page, "Undo").click();
  },
  async "undo a change"(page) {
    await (await panel(page, "Choices")).getByLabel("In place").click();
    await page.keyboard.press("ControlOrMeta+z");
  },
  async "kill the engine"(page) {
    await (await panel(page, "Choices")).getByLabel("In place").click();
    await settle(page);
    await page.workers().at(-1).evaluate(() => reportError(new Error("on purpose")));
    await page.getByText("a new one was started").waitFor();
  },
  reload: (page) => page.reload(),
};

pageTest("after any moves, the panes are those of the saved record and of the link, which holds only what is used", async (page) => {
  await openExample(page, "Concat in place");
  const profile = await page.context().browser().newContext({ viewport: page.viewportSize() });
  const names = Object.keys(MOVES);
  const walk = [...names, names[0]].map((name) => [random(), name]).toSorted(([a], [b]) => a - b).map(([, name]) => name);
  for (const [step, name] of walk.entries()) {
    const told = walk.slice(0, step + 1).join("\n");
    await MOVES[name](page);
    await tab(page, "Inputs");
    // A shape that its file no longer fits is an error, and the panes are then those of the last good project.
    const isSound = !(await page.locator(".fault").count());
    const look = async (own) => [await own.getByLabel("Files").allInnerTexts(), await own.getByLabel("Shape").evaluateAll((fields) => fields.map(({ value }) => value)), isSound && (await sight(own))];
    const shown = await look(page);
    const link = await shareLink(page);
    const fresh = step % 2 ? await visit(page.context()) : await visit(profile, link);
    await fresh.getByLabel("Shape").first().waitFor();
    await settle(fresh);
    assert.deepEqual(await look(fresh), shown, told);
    assert.doesNotMatch(shown[0].join(), /not in use/, told);
    await fresh.close();
  }
  await profile.close();
});
