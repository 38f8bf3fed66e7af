// How the benchmark takes and prints its figures.

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
export const ms = (time) => `${time.toFixed(1)} ms`;
export const beside = (ours, theirs) => `${ms(ours)}, ${ms(theirs)}: ${(ours / theirs).toFixed(2)} times`;
export const show = (what, figure) => console.log(`${what.padEnd(62)} ${figure}`);

/** The median time of each piece of work. They take turns, so that they meet the same conditions. */
export async function medians(rounds, ...works) {
  const times = works.map(() => []);
  for (let round = -Math.min(3, rounds >> 1); round < rounds; round++) {
    for (const [index, work] of works.entries()) {
      const start = performance.now();
      await work();
      if (round >= 0) times[index].push(performance.now() - start);
    }
  }
  return times.map(median);
}

/** Inputs for a session of the peer, at a batch of 1: 128 tokens, or an image. */
export function inputsFor(session) {
  const items = { attention_mask: (i) => Number(i < 100), input_ids: (i) => 1000 + 97 * i };
  const input = ({ name, type }) =>
    type === "int64"
      ? { dtype: type, shape: [1, 128], data: BigInt64Array.from({ length: 128 }, (_, i) => BigInt(items[name]?.(i) ?? 0)) }
      : { dtype: "float", shape: [1, 3, 224, 224], data: Float32Array.from({ length: 3 * 224 * 224 }, (_, i) => Math.sin(i)) };
  return Object.fromEntries(session.inputMetadata.map((own) => [own.name, input(own)]));
}

/** The same, as the peer takes them. */
export const feedsOf = (ort, inputs) => Object.fromEntries(Object.entries(inputs).map(([name, { data, shape }]) => [name, new ort.Tensor(data, shape)]));
