// The command beside native onnxruntime. Each has a thread for every core.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { beside, feedsOf, inputsFor, medians, show } from "./figures.js";

const [FEW, MANY] = [4, 36];

/** Writes an int64 or a float tensor, `copies` times over along its first axis. */
function writeNpy(path, { dtype, shape: [first, ...others], data }, copies = 1) {
  const header = `{'descr': '${dtype === "int64" ? "<i8" : "<f4"}', 'fortran_order': False, 'shape': (${[first * copies, ...others]},), }`;
  writeFileSync(path, Buffer.concat([Buffer.from(`\x93NUMPY\x01\x00\x76\x00${header.padEnd(117)}\n`, "latin1"), ...Array(copies).fill(Buffer.from(data.buffer))]));
  return path;
}

async function decode(ort, session, count) {
  const integers = (values) => new ort.Tensor(BigInt64Array.from(values, BigInt), [1, values.length]);
  const pasts = session.inputMetadata.filter(({ name }) => name.startsWith("past_key_values"));
  let cache = Object.fromEntries(pasts.map(({ name, shape }) => [name, new ort.Tensor(new Float32Array(), [1, shape[1], 0, shape[3]])]));
  for (let position = 0; position < count; position++) {
    const step = { input_ids: integers([100]), attention_mask: integers(Array(position + 1).fill(1)), position_ids: integers([position]) };
    const results = await session.run({ ...step, ...cache });
    cache = Object.fromEntries(pasts.map(({ name }) => [name, results[name.replace("past_key_values", "present")]]));
  }
}

export async function measureCommand({ command, peer, resnet, bert, decoder }) {
  const ort = createRequire(join(peer, "index.js"))("onnxruntime-node");
  const open = (model) => ort.InferenceSession.create(model, { intraOpNumThreads: availableParallelism(), logSeverityLevel: 3 });
  const ours = (...words) => () => execFileSync(command, words.flat().map(String), { stdio: "ignore" });
  const folder = mkdtempSync(join(tmpdir(), "tilescope-"));
  for (const [name, model] of Object.entries({ "ResNet-50": resnet, "BERT-base": bert }).filter(([, path]) => path)) {
    const session = await open(model);
    const inputs = inputsFor(session);
    const feeds = feedsOf(ort, inputs);
    const flags = (copies) => Object.entries(inputs).flatMap(([input, tensor]) => ["--input", `${input}=${writeNpy(join(folder, `${input}${copies}.npy`), tensor, copies)}`]);
    const fromFile = async () => {
      const fresh = await open(model);
      await fresh.run(feeds);
      await fresh.release();
    };
    const batches = (count) => ours("run", model, flags(count), "--pipeline", count);
    const [whole, peerWhole, two, ten, peerRun] = await medians(3, ours("run", model, flags(1)), fromFile, batches(2), batches(10), () => session.run(feeds));
    show(`${name}, from its file to its outputs: the command, the peer`, beside(whole, peerWhole));
    show("  each further batch", beside((ten - two) / 8, peerRun));
    await session.release();
  }
  if (decoder) {
    const session = await open(decoder);
    const prompt = writeNpy(join(folder, "prompt.npy"), { dtype: "int64", shape: [1, 1], data: BigInt64Array.of(100n) });
    const generate = (count) => ours("generate", decoder, "--input", `input_ids=${prompt}`, "--tokens", count, "--cache", 64);
    const [few, many, peerMany] = await medians(3, generate(FEW), generate(MANY), () => decode(ort, session, MANY));
    show("A token of the decoder: the command, the peer", beside((many - few) / (MANY - FEW), peerMany / MANY));
  }
  rmSync(folder, { recursive: true });
}
