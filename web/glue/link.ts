import type { Tokenizer } from "#tokenizer";
import { Connection } from "./connection";
import { compile, type Engine, fetchWhole, SITE, uniqueName } from "./site";

/** A model is held about four times over, and a tab has at most 4 GiB. */
const MOST_MEBIBYTES = 768;
const FOR_FULL_ENGINE = /\.(onnx|png|jpe?g|jpe|jfif|avif|bmp|gif|hei[cf]|tiff?|webp)$/i;

/** Unlike `Blob.text`, a FileReader heeds a UTF-16 byte-order mark. */
function readText(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.addEventListener("load", () => resolve(reader.result as string));
    reader.addEventListener("error", () => reject(reader.error));
    reader.readAsText(file);
  });
}

/** The page's end of the engine. It keeps attached files, so that a new worker can be given them. */
export class EngineLink {
  onReply: (reply: unknown) => void = () => {};
  onTrouble: (message: string, hasStopped: boolean) => void = () => {};
  readonly files = new Map<string, Blob>();

  private connection?: Connection;
  private tokenizer?: { key: string; loaded: Tokenizer };
  private latest?: { ask: unknown; keys: string[]; hasCrashed: boolean };

  /** The full engine, with the C++ compiler, the readers of TorchScript, binary ONNX and images, and the writers of files, is fetched only when it is first needed. */
  constructor(private readonly load: (isFull: boolean) => Promise<Engine>, private isFull: boolean) {}

  private connect(needsFull: boolean): Connection {
    if (needsFull && !this.isFull) this.stop();
    this.isFull ||= needsFull;
    this.connection ??= new Connection(this.load(this.isFull), {
      onReply: (reply) => this.onReply(reply),
      onCrash: (cause) => this.recover(cause),
      read: (key) => this.read(key).catch(() => undefined),
    });
    return this.connection;
  }

  /** A key that is not a dropped file's may be an example's path. If a file cannot be had, the engine says so. */
  private async read(key: string): Promise<ArrayBuffer | undefined> {
    return (this.files.get(key) ?? (/^examples\/\w+\.npz$/.test(key) ? await fetchWhole(new URL(key, SITE)) : undefined))?.arrayBuffer();
  }

  private recover(cause?: string): void {
    const latest = this.latest;
    this.stop(cause && `the engine could not be loaded (${cause}), so reload the page to try again`);
    if (cause !== undefined) return this.onTrouble(`The engine could not be loaded: ${cause}. Your work is kept. If the site has been updated, a reload mends this.`, true);
    if (latest === undefined || latest.hasCrashed) {
      return this.onTrouble("The engine stopped twice on this project, perhaps for lack of memory. Your work is kept.", true);
    }
    latest.hasCrashed = true;
    this.connect(false).send({ kind: "ask", ask: latest.ask }, latest.keys);
    this.onTrouble("The engine stopped unexpectedly, so a new one was started. Your work is kept.", false);
  }

  /** The full engine, which takes over the last ask if it is new. */
  private full(): Connection {
    const inherited = this.isFull || this.connection === undefined ? undefined : this.latest;
    const connection = this.connect(true);
    queueMicrotask(() => inherited && connection.send({ kind: "ask", ask: inherited.ask }, inherited.keys));
    return connection;
  }

  /** Ends whatever the engine is doing, at once. */
  stop(cause?: string): void {
    this.connection?.end(cause);
    this.connection = undefined;
  }

  submit(ask: unknown, keys: string[], needsFull: boolean): void {
    this.latest = { ask, keys, hasCrashed: false };
    this.connect(needsFull).send({ kind: "ask", ask }, keys);
  }

  /** That of an attached file. Its module is fetched only now. */
  async loadTokenizer(key: string): Promise<Tokenizer> {
    if (this.tokenizer?.key === key) return this.tokenizer.loaded;
    const { default: init, Tokenizer } = await import("#tokenizer");
    await init({ module_or_path: compile("app/tokenizer_bg.wasm") });
    this.tokenizer = { key, loaded: new Tokenizer(new Uint8Array((await this.read(key)) ?? new ArrayBuffer(0))) };
    return this.tokenizer.loaded;
  }

  exportFile(what: unknown, saved: unknown, keys: string[]): Promise<unknown> {
    return this.full().call({ kind: "export", what, saved }, keys);
  }

  /** Gives a whole project, or else each file's key and what the engine makes of the files. */
  async open(given: File[]): Promise<unknown> {
    const mebibytes = Math.ceil(given.reduce((sum, file) => sum + file.size, 0) / 2 ** 20);
    const project = given.find((file) => /\.tilescope(-link)?$/i.test(file.name));
    if (mebibytes > MOST_MEBIBYTES) {
      const { name } = given.find((file) => /\.onnx$/i.test(file.name)) ?? project ?? given[0];
      throw new Error(`${mebibytes} MiB is too much for a tab, whose limit is ${MOST_MEBIBYTES} MiB. Use the command: \`tilescope plan ${name}\``);
    }
    const prefix = uniqueName();
    if (project !== undefined) {
      const call = { kind: "unpack", bytes: await project.arrayBuffer(), isLink: project.name.endsWith("-link"), prefix } as const;
      const { saved, files } = (await this.full().call(call, [])) as { saved: unknown; files: Map<string, BlobPart> };
      for (const [key, bytes] of files) this.files.set(key, new Blob([bytes]));
      return { Project: saved };
    }
    const keys: Record<string, string> = Object.create(null);
    for (const file of given) {
      if (file.name in keys) throw new Error(`two of the files are named ${file.name}`);
      // A copy, since the file itself may change or go.
      const copy = new Blob([await (/\.(onnxtxt|torchscript|txt|[ct]sv|[ch](pp|xx)?|cc|hh)$/i.test(file.name) ? readText(file) : file.arrayBuffer())]);
      keys[file.name] = `${prefix}:${file.name}`;
      this.files.set(keys[file.name], copy);
    }
    const connection = given.some((file) => FOR_FULL_ENGINE.test(file.name)) ? this.full() : this.connect(false);
    return { Files: [keys, await connection.call({ kind: "open", keys }, Object.values(keys))] };
  }
}

/** A share link, as a file that `open` takes. */
export function linkAsFile(address: string): File | undefined {
  return address.includes("#project=") ? new File([address], "shared.tilescope-link") : undefined;
}
