// The engine with threads is built only on request, so what it adds to the full one is declared here.
declare module "#threaded-engine" {
  export * from "#engine";
  export default function init(given: { module_or_path: WebAssembly.Module; memory?: WebAssembly.Memory }): Promise<{ memory: WebAssembly.Memory }>;
  export function startPool(helpers: number): void;
  export function help(): void;
}
