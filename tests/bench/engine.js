// Runs in the page: the engine and its peer, on one thread.
import * as ort from "/peer/ort.wasm.min.mjs";
import { feedsOf, inputsFor, medians } from "./figures.js";

const WIDTH = 768;

function halves(shape) {
  let state = shape.length;
  const random = () => (state = (state * 48271) % 2147483647) / 2147483647 - 0.5;
  return { dtype: "float16", shape, data: Float16Array.from({ length: shape.reduce((a, b) => a * b) }, () => 2 * (random() + random() + random())) };
}

/** The peer reads only protobuf, so its one-node model is spelled out by field number. */
function peerModel() {
  const field = (number, ...parts) => {
    const bytes = parts.flatMap((part) => (typeof part === "string" ? [...new TextEncoder().encode(part)] : part));
    return [(number << 3) | 2, bytes.length, ...bytes];
  };
  const float16 = (name) => [...field(1, name), ...field(2, field(1, [8, 10]))];
  const inputs = ["x", "scale", "bias"];
  const node = field(1, ...inputs.map((name) => field(1, name)), field(2, "y"), field(4, "LayerNormalization"));
  const graph = field(7, node, field(2, "g"), ...inputs.map((name) => field(11, float16(name))), field(12, float16("y")));
  return new Uint8Array([8, 9, ...graph, ...field(8, [16, 17])]);
}

const normce = (rows) => `g (float16[${rows}, ${WIDTH}] x, float16[${WIDTH}] scale, float16[${WIDTH}] bias) => (y) {
  y = ai.graphcore.NormCE <num_groups = ${rows}, stable_algo = 0> (x, scale, bias) }`;
const numbered = (count, item) => Array.from({ length: count }, (_, index) => item(index));
const chain = (count, op) => `g (float[128, 768] v0, float[768] b) => (v${count}) { ${numbered(count, (i) => `v${i + 1} = ${op(i)}`).join("\n")} }`;
const mixed = (i) => [`Add (v${i}, b)`, `Tanh (v${i})`, `Softmax (v${i})`, `Identity (v${i})`][i % 4];
const concat = (count) => `g (${numbered(count, (i) => `float[4, 8] v${i}`)}) => (y) { c = Concat <axis = 1> (${numbered(count, (i) => `v${i}`)}) y = Relu (c) }`;

const SCALAR_LOOP = `graph(%n : int):
  %go : bool = prim::Constant[value=1]()
  %zero : int = prim::Constant[value=0]()
  %sum : int = prim::Loop(%n, %go, %zero)
    block0(%i : int, %before : int):
      %after : int = aten::add(%before, %i)
      -> (%go, %after)
  return (%sum)`;

/** The time of a scalar loop at each count, and the module's memory after it. It needs a fresh page. */
export async function measureLoops(site) {
  const { default: init, Session } = await import(`${site}pkg/tilescope.js`);
  const [{ memory }, session, rows] = [await init(), new Session(SCALAR_LOOP, { tiles: 1472 }), []];
  for (const trips of [10_000, 100_000]) {
    const [time] = await medians(5, () => session.run({ n: { dtype: "int64", shape: [], data: BigInt64Array.of(BigInt(trips)) } }));
    rows.push({ trips: session.report().loops[0].trips, time, bytes: memory.buffer.byteLength });
  }
  return rows;
}

export async function measure(site) {
  const { default: init, Session } = await import(`${site}pkg/tilescope.js`);
  const { memory } = await init();
  const plan = (text) => new Session(text, { tiles: 1472 });
  const inputs = { x: halves([4096, WIDTH]), scale: halves([WIDTH]), bias: halves([WIDTH]) };
  const session = plan(normce(4096));

  ort.env.wasm.numThreads = 1;
  const peerSession = await ort.InferenceSession.create(peerModel());
  const feeds = Object.fromEntries(Object.entries(inputs).map(([name, { data, shape }]) => [name, new ort.Tensor("float16", data, shape)]));
  const [run, peer, planning] = await medians(31, () => session.run(inputs), () => peerSession.run(feeds), () => plan(normce(4096)).free());
  const [ours, theirs] = [session.run(inputs), await peerSession.run(feeds)].map(({ y }) => new Float16Array(y.data.buffer));
  const difference = ours.reduce((most, value, index) => Math.max(most, Math.abs(value - theirs[index])), 0);
  // All of the module's memory, and the one result that JavaScript holds.
  const used = (memory.buffer.byteLength + ours.byteLength) / inputs.x.data.byteLength;

  const [tall, tallInputs] = [plan(normce(40960)), { ...inputs, x: halves([40960, WIDTH]) }];
  const tallFeeds = { ...feeds, x: new ort.Tensor("float16", tallInputs.x.data, tallInputs.x.shape) };
  const [tenfold, peerTenfold] = await medians(7, () => tall.run(tallInputs), () => peerSession.run(tallFeeds));
  const grown = (...texts) => medians(5, ...texts.map((text) => () => plan(text).free()));
  const growth = {
    "a chain of 800 ops, and of 8,000": await grown(chain(800, mixed), chain(8000, mixed)),
    "a Concat of 1,000 inputs, and of 10,000": await grown(concat(1000), concat(10000)),
  };
  return { run, peer, plan: planning, difference, memory: used, tenfold, peerTenfold, growth, peerVersion: ort.env.versions.web };
}

const AXPY = `#include <poplar/Vertex.hpp>
using namespace poplar;
struct Axpy : Vertex {
  Input<Vector<float>> x;
  InOut<Vector<float>> y;
  float a;
  void compute() {
    for (unsigned i = 0; i < y.size(); ++i) y[i] += a * x[i];
  }
};
struct SharedAxpy : MultiVertex {
  Input<Vector<float>> x;
  InOut<Vector<float>> y;
  float a;
  void compute(unsigned worker) {
    for (unsigned i = worker; i < y.size(); i += numWorkers()) y[i] += a * x[i];
  }
};
struct GuardedAxpy : Vertex {
  Input<Vector<float>> x;
  InOut<Vector<float>> y;
  float a;
  void compute() {
    for (unsigned i = 0; i < y.size(); ++i) if (i != 7) y[i] += a * x[i];
  }
};
struct CarryingAxpy : Vertex {
  Input<Vector<float>> x;
  InOut<Vector<float>> y;
  float a;
  void compute() {
    float sum = 0;
    for (unsigned i = 0; i < y.size(); ++i) y[i] += sum += a * x[i];
  }
};
`;

const smoother = (number) => `template <typename T, int Reach> struct Smooth${number} : MultiVertex {
  Input<Vector<T>> from;
  Output<Vector<float>> into;
  bool compute(unsigned worker) {
    auto at = [&](int i) { return float(from[std::min<int>(std::max(i, 0), from.size() - 1)]); };
    for (unsigned i = worker; i < into.size(); i += numWorkers()) {
      float sum = 0;
      for (int k = -Reach; k <= Reach; ++k) sum += at(i + k) * std::exp(-0.5f * k * k);
      into[i] = sum / std::sqrt(float(Reach));
    }
    return true;
  }
};
template struct Smooth${number}<float, 2>;
template struct Smooth${number}<half, 3>;
`;

export async function measureCodelets([site, yardstick]) {
  const { default: init, Session, check } = await import(`${site}pkg/tilescope.js`);
  await init();
  const codelets = AXPY + Array.from({ length: 12 }, (_, number) => smoother(number)).join("");
  const start = performance.now();
  check({ codelets });
  const [first, [compiling]] = [performance.now() - start, await medians(11, () => check({ codelets }))];

  const [tiles, width, repeats] = [50, 20_000, 20];
  const type = `float[${tiles}, ${width}]`;
  const sessions = ["Axpy", "SharedAxpy", "GuardedAxpy", "CarryingAxpy"].map((vertex) => new Session(`<ir_version: 9, opset_import: ["tilescope" : 1]> g (${type} x, ${type} y) => (z) {
    z = tilescope.TileMap <vertex = "${vertex}", a = 2.0, tiles = [${[...Array(tiles).keys()]}]> (x, y) }`, { codelets: AXPY }));
  const ones = { dtype: "float", shape: [tiles, width], data: new Float32Array(tiles * width).fill(1) };
  const { axpy } = (await WebAssembly.instantiate(Uint8Array.fromBase64(yardstick))).instance.exports;
  const [checked, shared, guarded, carrying, looped, setUp] = await medians(11, ...sessions.map((session) => () => session.run({ x: ones, y: ones })), () => axpy(tiles * width, repeats), () => axpy(tiles * width, 0));
  return { lines: codelets.split("\n").length - 1, first, compiling, checked, shared, guarded, carrying, plain: (looped - setUp) / repeats };
}

/** A real model at a batch of 1. It needs a fresh page, with the model in its file input. */
export async function measureModel([site, rounds]) {
  const { default: init, Session } = await import(`${site}pkg/tilescope.js`);
  const [{ memory }, model] = [await init(), await document.querySelector("input").files[0].bytes()];
  const timed = async (work) => {
    const start = performance.now();
    return [await work(), performance.now() - start];
  };
  ort.env.wasm.numThreads = 1;
  const [peerSession, peerFirstPlan] = await timed(() => ort.InferenceSession.create(model));
  const inputs = inputsFor(peerSession);
  const feeds = feedsOf(ort, inputs);
  const [session, firstPlan] = await timed(() => new Session(model, { inputs }));
  const [[ours, firstRun], [theirs, peerFirstRun]] = [await timed(() => session.run(inputs)), await timed(() => peerSession.run(feeds))];
  const [output] = peerSession.outputNames;
  const difference = ours[output].data.reduce((most, value, index) => Math.max(most, Math.abs(value - theirs[output].data[index])), 0);
  const [run, peer] = await medians(rounds, () => session.run(inputs), () => peerSession.run(feeds));
  const used = (memory.buffer.byteLength + model.byteLength) / model.byteLength;
  const [plan, peerPlan] = await medians(7, () => new Session(model, { inputs }).free(), async () => (await ort.InferenceSession.create(model)).release());
  return { run, peer, firstRun, peerFirstRun, plan, peerPlan, firstPlan, peerFirstPlan, difference, memory: used };
}

/** A run with `half`, and one without. It needs what `measureModel` does. */
export async function measureHalf(site) {
  const { default: init, Session } = await import(`${site}pkg/tilescope.js`);
  await init();
  const model = await document.querySelector("input").files[0].bytes();
  const peerSession = await ort.InferenceSession.create(model);
  const inputs = inputsFor(peerSession);
  await peerSession.release();
  const sessions = [true, false].map((half) => new Session(model, { inputs, half }));
  return medians(5, ...sessions.map((session) => () => session.run(inputs)));
}
