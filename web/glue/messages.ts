/** Each is answered once, with a value or a fault. */
export type Call =
  | { kind: "open"; keys: Record<string, string> }
  | { kind: "unpack"; bytes: ArrayBuffer; isLink: boolean; prefix: string }
  | { kind: "export"; what: unknown; saved: unknown };

/** To the worker. Asks and replies are Rust's own types, which pass through here unread. */
export type Request =
  | { kind: "start"; module: WebAssembly.Module }
  | { kind: "help"; module: WebAssembly.Module; memory: WebAssembly.Memory }
  | { kind: "attach"; key: string; bytes: ArrayBuffer }
  | { kind: "detach"; key: string }
  | { kind: "ask"; ask: unknown }
  | { kind: "call"; id: number; call: Call };

export type Response =
  | { kind: "reply"; reply: unknown }
  | { kind: "outcome"; id: number; value?: unknown; fault?: string }
  | { kind: "hire"; count: number; memory: WebAssembly.Memory };
