// A language model in the page.
import assert from "node:assert/strict";
import { asFile, assertAccessible, button, openFiles, pageTest, tab } from "./support.js";

// Each word is followed by the next.
const WORDS = ["one", "two", "three", "four"];
const MODEL = `counter (int64[b, s] input_ids, int64[b, t] attention_mask, float[b, 1, p, 4] "past_key_values.0.key") => (logits, "present.0.key")
  <float[4, 4] next = {0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 1, 0, 0, 0}, int64[1] heads = {1}, int64[1] places = {2}, float little = {0.01}> {
  x = Gather (next, input_ids)
  k = Unsqueeze (x, heads)
  "present.0.key" = Concat <axis = 2> ("past_key_values.0.key", k)
  seen = ReduceSum <keepdims = 0> ("present.0.key", places)
  nudge = Mul (seen, little)
  logits = Add (x, nudge)
}`;
const vocab = Object.fromEntries(WORDS.map((word, token) => [word, token]));
const TOKENIZER = { version: "1.0", added_tokens: [], pre_tokenizer: { type: "WhitespaceSplit" }, model: { type: "WordLevel", vocab, unk_token: "one" } };

pageTest("a prompt is decoded into words while the cache fills, and only then is the tokenizer fetched", async (page) => {
  const fetched = [];
  page.on("request", (request) => fetched.push(request.url()));
  await openFiles(page, [asFile("counter.onnxtxt", MODEL), asFile("tokenizer.json", `\uFEFF${JSON.stringify(TOKENIZER)}`)]);
  await button(page, "Done").click();
  await tab(page, "Decode");
  await page.getByLabel("Prompt").fill("two three");
  await page.getByLabel("New tokens").fill("5");
  assert.ok(!fetched.some((url) => url.includes("tokenizer")));
  await button(page, "Generate").click();
  await page.getByLabel("Generated text").getByText("four one two three four").waitFor();
  assert.match(await page.getByLabel("Decoding's figures").innerText(), /Both passes fit[^]*tokens\/s[^]*holds 6 of 7 tokens, in 112 B/);
  assert.match(await page.locator(".chip .summary").innerText(), /The cache so far: token 6 of 7/);
  await assertAccessible(page);

  await page.getByLabel("Cache length").fill("4");
  await button(page, "Generate").click();
  await page.getByText(/do not fit in a cache of 4/).waitFor();
});
