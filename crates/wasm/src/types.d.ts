export type ElementType =
  | "float" | "float16" | "double" | "float8e4m3fnuz" | "float8e5m2fnuz" | "bool"
  | "int8" | "int16" | "int32" | "int64" | "uint8" | "uint16" | "uint32" | "uint64";

/** float16 is taken as a Float16Array or as Uint16Array bits, and given as bits. FP8 and bool are Uint8Array. */
export interface Tensor {
  dtype: ElementType;
  shape: number[];
  data: ArrayBufferView & ArrayLike<number | bigint>;
}

export type Tensors = Record<string, Tensor>;

export interface ImageOptions {
  /** Such as `[1, 3, 224, 224]` or `[1, 224, 224, 3]`. */
  shape: number[];
  /** By default, `"float"`. */
  dtype?: ElementType;
  /** What black and white become. By default, `"imagenet"` for three channels of floats. */
  scaling?: "imagenet" | `${number}..${number}`;
  /** One number, or those of red, green and blue. */
  mean?: number[];
  deviation?: number[];
  fit?: "crop" | "stretch";
  bgr?: boolean;
}

export interface ReportOptions {
  /** The tensors whose tile mappings the report should hold. */
  mapping?: string[];
  vertices?: boolean;
}

export interface CodeletOptions {
  /** C++ source: one text, several, or texts by file name. */
  codelets?: string | string[] | Record<string, string>;
  /** As `-D` takes them: `NAME` or `NAME=VALUE`. */
  define?: string[];
  undefine?: string[];
  /** The text of each header of your own, by the name in its `#include`. */
  includes?: Record<string, string>;
}

export interface Checked {
  vertices: { name: string; base: string; members: { name: string; type: string }[] }[];
  diagnostics: Diagnostic[];
}

/** The parts into which each axis of a product or a convolution is cut. */
export interface Split {
  g?: number;
  m: number;
  k: number;
  n: number;
  field?: number[];
  kernel?: number[];
  expand?: boolean;
  passes?: number;
  serial?: "m" | "k" | "n" | "d" | "h" | "w";
}

/** What is chosen for one node. What is left out is for the planner to choose. */
export interface NodeChoice {
  ipu?: number;
  tiles?: [first: number, count: number];
  partials?: "float" | "half";
  available_memory?: number;
  split?: Split;
  strategy?: "row_per_tile" | "small_batch" | "group_norm" | "pieces" | "rows" | "spread";
  /** Of an input or a weight. */
  layout?: { axis?: number; grain?: number };
}

export interface SessionOptions extends ReportOptions, CodeletOptions {
  target?: "mk1" | "mk2" | "bow" | "c600";
  /** For each IPU. */
  tiles?: number;
  ipus?: number;
  overflow?: "nan" | "saturate" | "inf";
  dims?: Record<string, number>;
  noInplace?: boolean;
  /** Converts float weights and activations to float16. Inputs and outputs keep their types. */
  half?: boolean;
  /** With `half`, a layer norm that NormCE accepts becomes NormCE: faster, but wrong under a large mean. */
  normce?: boolean;
  /** With `half`, the nodes to leave in float: each a node's name, or a type of op. */
  keepFloat?: string[];
  /** With `half` on c600, products and convolutions get FP8 factors. */
  fp8?: boolean;
  /** The running sums of float16 products and convolutions. */
  partials?: "float" | "half";
  rounding?: "nearest" | "stochastic";
  /** Of stochastic rounding. */
  seed?: number;
  /** The share of a tile that a product's temporaries may take. By default, 0.6. */
  availableMemory?: number;
  /** Inputs whose names match one of these, in which `*` stands for any text, are weights. */
  weights?: string[];
  /** An input with no value gets seeded random data, although others have values. */
  randomInputs?: boolean;
  /** Accepts TorchScript's tensor constants as they were printed, which may be rounded. */
  roundedConstants?: boolean;
  /** All or part of a report's `choices`. */
  choices?: Record<string, NodeChoice>;
  grad?: boolean;
  shards?: number;
  /** How many micro-batches pass through the IPUs. An input's value holds them all. */
  pipeline?: number;
  /** With `grad` and `pipeline`, stashes only each stage's inputs. */
  recompute?: boolean;
  replicas?: number;
  /** How many IPUs each layer is cut over. */
  tensorParallel?: number;
  /** The most trips of a loop. By default a run stops after a few seconds' work in one. */
  maxIterations?: number;
  /** Values that the plan needs: those that fix a dimension or decide a shape. */
  inputs?: Tensors;
  /** The files in which the model keeps external data, by name. */
  files?: Record<string, Uint8Array>;
}

export interface Diagnostic {
  severity: "error" | "warning";
  message: string;
  hint?: string;
  op?: string;
  tile?: number;
  /** The C++ file that the line is in, if it is not in the model. */
  file?: string;
  line?: number;
  column?: number;
}

/** What a Session throws when it refuses a model, an option or a value. */
export interface Refusal extends Error {
  diagnostics: Diagnostic[];
}

export interface Report {
  version: number;
  target: { name: string; ipus: number; tiles_per_ipu: number; bytes_per_tile: number; clock_hertz: number };
  lines: { file: string; line: number; worker_cycles: number }[];
  printed: { step: number; tile: number; worker: number; text: string }[];
  ops: {
    name: string;
    type: string;
    inputs: string[];
    outputs: string[];
    /** The subgraph that it is in. */
    graph?: string;
    cond_graph?: string;
    body_graph?: string;
    then_graph?: string;
    else_graph?: string;
    aliases_inputs?: string[][];
    aliases_updates?: [output: string, replaced: string][];
    aliases_outputs?: string[];
  }[];
  tensors: Record<string, { dtype: ElementType; shape: number[]; mapping?: [tile: number, begin: number, end: number][] }>;
  steps: {
    kind: string;
    name: string;
    op: string;
    /** What a copy moves. */
    operands?: string[];
    exchanged_bytes: number;
    cycles: number;
    compute_cycles: number;
    start: number;
    ipus: number[];
    runs: number;
    upstream_compute_cycles?: number;
    same_as?: number;
    vertices?: { tile: number; codelet: string; fields: Record<string, number | number[]>; shares: number[] }[];
  }[];
  host_steps: { kind: "from_host" | "to_host"; bytes: number; seconds: number }[];
  memory: {
    fits: boolean;
    fullest_tile: number;
    peak_bytes_per_tile: number[];
    estimated_overhead_bytes_per_tile: number[];
    peak_temporary_bytes: number;
    peak_step: number;
    live: { name: string; kind: "weight" | "input" | "state" | "computed" | "buffer"; bytes: number }[];
  };
  /** Estimates. */
  cycles: { total: number; compute: number; exchange: number; sync: number; assumed: boolean };
  /** Estimates. */
  rates: { latency_seconds: number; samples_per_second: number; note?: string };
  loops: { op: string; trips: number; trips_assumed: boolean; cycles_per_trip: number; first_step: number; last_step: number }[];
  decisions: { op: string; topic: string; reason: string; choices?: { label: string; cycles: number; temporary_bytes: number; fits: boolean }[] }[];
  choices: Record<string, NodeChoice>;
  diagnostics: Diagnostic[];
}
