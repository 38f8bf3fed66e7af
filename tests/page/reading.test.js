// Nothing is cut off, or too small to read, on a small laptop or a phone.
import assert from "node:assert/strict";
import { settle } from "../browser.js";
import { button, fill, openExample, pageTest, setModelText, tab } from "./support.js";

const LAPTOP = { width: 1280, height: 720 };
const PHONE = { width: 390, height: 844 };
const WIDEST_EXAMPLES = ["NormCE with a large mean", "A counted loop", "Newton's iteration", "A recurrent net", "BERT-base"];
const NESTED_LOOPS = `graph(%x : Float(4)):
  %n : int = prim::Constant[value=2]()
  %go : bool = prim::Constant[value=1]()
  %outer : Tensor = prim::Loop(%n, %go, %x)
    block0(%i : int, %a : Tensor):
      %middle : Tensor = prim::Loop(%n, %go, %a)
        block0(%j : int, %b : Tensor):
          %inner : Tensor = prim::Loop(%n, %go, %b)
            block0(%k : int, %c : Tensor):
              %d : Tensor = aten::tanh(%c)
              -> (%go, %d)
          -> (%go, %inner)
      -> (%go, %middle)
  return (%outer)`;

/** Keeps, on each canvas, the labels that have been written past its edge since it was last cleared. */
function watchLabels() {
  const { fillText, scale } = CanvasRenderingContext2D.prototype;
  CanvasRenderingContext2D.prototype.scale = function (...given) {
    Object.assign(this.canvas, { labels: [], cutLabels: [] });
    scale.apply(this, given);
  };
  CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
    const ink = this.measureText(text);
    const isCut = x + ink.actualBoundingBoxRight > this.canvas.width || y + ink.actualBoundingBoxDescent > this.canvas.height || x < ink.actualBoundingBoxLeft;
    this.canvas[isCut ? "cutLabels" : "labels"].push(text);
    fillText.call(this, text, x, y);
  };
}

async function assertLabelsWhole(page, canvas, expected) {
  await settle(page);
  const [whole, cut] = await page.locator(canvas).evaluate(({ labels, cutLabels }) => [labels, cutLabels]);
  assert.deepEqual(cut, []);
  assert.match(whole.join("\n"), expected);
}

for (const viewport of [LAPTOP, PHONE]) {
  pageTest(`a graph opens whole from side to side, with legible labels: ${viewport.width} px wide`, async (page) => {
    for (const title of WIDEST_EXAMPLES) {
      await openExample(page, title);
      const { margins, fontSize } = await page.locator("svg.graph").evaluate((graph) => {
        const pane = graph.getBoundingClientRect();
        const drawn = graph.firstElementChild.getBoundingClientRect();
        const label = graph.querySelector(".label");
        return { margins: [drawn.left - pane.left, pane.right - drawn.right], fontSize: parseFloat(getComputedStyle(label).fontSize) * label.getCTM().a };
      });
      assert.ok(Math.min(...margins) >= 0, `${title}: margins of ${margins}`);
      assert.ok(fontSize >= 7.5, `${title}: labels of ${fontSize} px`);
    }
  }, { viewport });
}

for (const viewport of [LAPTOP, { width: 1100, height: 620 }, PHONE]) {
  pageTest(`the last label of each axis is whole: ${viewport.width} px wide`, async (page) => {
    await page.evaluate(watchLabels);
    await setModelText(page, NESTED_LOOPS);
    await assertLabelsWhole(page, "canvas.timeline", /^[\d.]+ (Ki)?B$[^]*^loop /m);
    await setModelText(page, "g (float[1, 50257] x) => (y) { y = Abs (x) }");
    await assertLabelsWhole(page, ".heat-map", /^32768$/m);
    await fill(page, "IPUs", 2);
    await assertLabelsWhole(page, "canvas.lanes", /^≈ /m);
  }, { viewport });
}

pageTest("a long name hides no figure of a readout, and moves no pane", async (page) => {
  const name = "encoder.layer.11/attention/probabilities";
  await setModelText(page, `g (float[64, 64] x) => ("${name}") { "${name}" = MatMul (x, x) }`);
  await button(page, "Error").click();
  for (const [canvas, label, end] of [[".heat-map", "Element under the cursor", /off by \S+$/], ["canvas.timeline", "The step", /MatMul.* compute$/]]) {
    const before = await page.locator(canvas).boundingBox();
    await page.locator(canvas).hover();
    const reading = page.getByLabel(label, { exact: true }).getByText(end);
    assert.ok(await reading.evaluate((own) => own.scrollWidth <= own.clientWidth), label);
    assert.deepEqual(await page.locator(canvas).boundingBox(), before);
  }
}, { viewport: LAPTOP });

pageTest("on a phone, every tab, readout and share of the time is in view", async (page) => {
  const overhanging = (selector) => page.locator(selector).evaluateAll((parts) => parts.filter((part) => part.scrollWidth > part.clientWidth || part.getBoundingClientRect().right > innerWidth - 6).map((part) => part.textContent));
  await openExample(page, "Find the race");
  await page.locator(".heat-map").press("ArrowUp");
  assert.deepEqual(await overhanging("[role=tab], .reading"), []);
  await openExample(page, "BERT-base");
  await tab(page, "Costs");
  assert.deepEqual(await overhanging(".figures tbody td:nth-child(3)"), []);
  const [fit, pin] = [await page.locator(".fit").boundingBox(), await button(page, "Pin").boundingBox()];
  assert.ok(pin.y < fit.y + fit.height, "Pin has a row to itself");
}, { viewport: PHONE });

pageTest("a fault's line does not stay selected in the next example", async (page) => {
  await openExample(page, "Find the race");
  await page.locator(".cm-selectionBackground").waitFor();
  await openExample(page, "Heat on a plate");
  assert.equal(await page.locator(".cm-selectionBackground").count(), 0);
});
