/** The site's root, wherever it is served from. Every bundle lies one folder below it. */
export const SITE = new URL("../", import.meta.url);

export interface Engine {
  script: string | URL;
  module: WebAssembly.Module;
}

/** A page that stands alone carries the site's files, gzipped. */
async function carried(url: string | URL): Promise<Response | undefined> {
  const holder = document.querySelector("body.standalone") && document.getElementById(`file:${String(url).slice(SITE.href.length)}`);
  if (!holder) return undefined;
  const { body } = await fetch(`data:;base64,${holder.textContent}`);
  return new Response(body?.pipeThrough(new DecompressionStream("gzip")));
}

export async function fetchWhole(url: string | URL): Promise<Response> {
  const response = (await carried(url)) ?? (await fetch(url));
  if (!response.ok) throw new Error(`the server answered ${response.status} ${response.statusText}`.trim());
  return response;
}

/** A plain file server may not know the type that streaming asks for. */
export async function compile(path: string): Promise<WebAssembly.Module> {
  const { body } = await fetchWhole(new URL(path, SITE));
  return WebAssembly.compileStreaming(new Response(body, { headers: { "Content-Type": "application/wasm" } }));
}

/** Shares one outcome between all who ask for it, but tries again after a failure. */
export function once<T>(load: () => Promise<T>): () => Promise<T> {
  let loading: Promise<T> | undefined;
  return () =>
    (loading ??= load().catch((fault: unknown) => {
      loading = undefined;
      throw fault;
    }));
}

/** Unlike `crypto.randomUUID`, this works without HTTPS. */
export function uniqueName(): string {
  return crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
}
