// Drives the built page in Chromium or Firefox. `cargo xtask test` sets the variables.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { IS_FIREFOX, launch, settle, SITE } from "../browser.js";

let browser;
before(async () => (browser = await launch()));
after(() => browser.close());

/** A test on a fresh page, which must end with no console error and no request to another host. */
export function pageTest(name, body, { allowed = [], ...options } = {}) {
  test(name, async () => {
    const context = await browser.newContext({ viewport: { width: 1440, height: 900 }, ...options });
    const [page, faults] = [await context.newPage(), []];
    page.setDefaultTimeout(20_000);
    context.on("console", (message) => message.type() === "error" && faults.push(`${message.text()} ${message.location().url}`));
    context.on("weberror", (fault) => faults.push(fault.error().message));
    context.on("request", (request) => [SITE, ...allowed].some((start) => request.url().startsWith(start)) || faults.push(request.url()));
    try {
      await page.goto(SITE);
      await settle(page);
      await body(page);
      assert.deepEqual(faults.filter((fault) => !/on( |%20)purpose/.test(fault)), []);
    } finally {
      await context.close();
    }
  });
}

export const button = (page, name) => page.getByRole("button", { name, exact: true });

export async function tab(page, name) {
  await page.getByRole("tab", { name }).click();
  await settle(page);
}

export async function openFiles(page, files) {
  await page.getByLabel("Open", { exact: true }).setInputFiles(files);
  await settle(page);
}

const SCRATCH = mkdtempSync(join(tmpdir(), "tilescope-"));
process.on("exit", () => rmSync(SCRATCH, { recursive: true }));

/** A folder that lasts until the tests end. */
export const scratch = () => mkdtempSync(join(SCRATCH, "folder-"));

export const asFile = (name, contents) => ({ name, mimeType: "application/octet-stream", buffer: Buffer.from(contents) });

/** What a user would notice if it changed. */
export async function sight(page) {
  await settle(page);
  const texts = [".verdict", ".tensor .type", ".tensor .legend", ".chip .legend, .chip .inspector", ".thumbnail", "[role=tab][aria-selected=true]"].map((part) => page.locator(part).allInnerTexts());
  return [await page.getByLabel("Shown tensor").inputValue(), ...(await Promise.all(texts)).flat()];
}

export async function visit(context, address = SITE) {
  const page = await context.newPage();
  await page.goto(address);
  await settle(page);
  return page;
}

export async function shareLink(page) {
  await button(page, "Share").click();
  const link = await page.getByLabel("Link", { exact: true }).inputValue();
  await button(page, "Close").click();
  return link;
}

export async function download(page, name, folder) {
  const [file] = await Promise.all([page.waitForEvent("download"), button(page, name).click()]);
  await file.saveAs(join(folder, file.suggestedFilename()));
  return join(folder, file.suggestedFilename());
}

export async function assertAccessible(page) {
  const { violations } = await page.evaluate(`${readFileSync("node_modules/axe-core/axe.min.js", "utf8")}; axe.run()`);
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  assert.deepEqual(serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`)), []);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "the page scrolls sideways");
}

export async function openExample(page, title) {
  await button(page, "Examples").click();
  await page.locator(".gallery button", { has: page.getByText(title, { exact: true }) }).click();
  await settle(page);
}

/** Replaces what is selected. In Firefox, Playwright's own way ignores the selection in a number field or an editor. */
function insertText(page, text) {
  return IS_FIREFOX ? page.evaluate((own) => document.execCommand("insertText", false, own), text) : page.keyboard.insertText(text);
}

/** Types over a field's text, and presses no Enter. */
export async function overtype(field, value) {
  if (!IS_FIREFOX) return field.fill(String(value));
  await field.selectText();
  await insertText(field.page(), String(value));
}

export async function fill(scope, label, value) {
  const field = scope.getByLabel(label, { exact: true });
  await overtype(field, value);
  await field.press("Enter");
  await settle(field.page());
}

/** Opens a panel of settings: Precision, Parallelism or Choices. */
export async function panel(scope, title) {
  const opener = scope.locator("button.setting", { hasText: title });
  if ((await opener.getAttribute("aria-expanded")) === "false") await opener.click();
  return scope.getByRole("group", { name: `${title} settings` });
}

export async function modelText(page) {
  await page.getByRole("tab", { name: "Text" }).click();
  await page.getByLabel("The model's text").getByText(/\S/).first().waitFor();
  return (await page.getByLabel("The model's text").locator(".cm-line").allTextContents()).join("\n");
}

export async function setModelText(page, text) {
  await page.getByRole("tab", { name: "Text" }).click();
  await page.getByLabel("The model's text").click();
  await page.keyboard.press("ControlOrMeta+a");
  await insertText(page, text);
  await settle(page);
}

export async function drag(page, from, to) {
  await page.mouse.move(from.x, from.y);
  await page.mouse.down();
  await page.mouse.move(to.x, to.y, { steps: 4 });
  await page.mouse.up();
  await settle(page);
}

/** A point within an element, given as shares of its width and height. */
export async function point(locator, across = 0.5, down = 0.5) {
  const { x, y, width, height } = await locator.boundingBox();
  return { x: x + across * width, y: y + down * height };
}

/** What the command prints for a model, and its report. */
export function command(text, options) {
  const folder = scratch();
  const [model, report] = [join(folder, "model.onnxtxt"), join(folder, "report.json")];
  writeFileSync(model, text);
  const printed = execFileSync(process.env.TILESCOPE, ["run", model, "--report", report, ...options], { encoding: "utf8" });
  return { printed, report: JSON.parse(readFileSync(report, "utf8")) };
}
