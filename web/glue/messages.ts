/** To the worker. Asks and replies are Rust's own types, which pass through here unread. */
export type Request =
  | { kind: "attach"; key: string; bytes: ArrayBuffer }
  | { kind: "open"; keys: Record<string, string> }
  | { kind: "ask"; ask: unknown };

export type Response = { kind: "reply"; reply: unknown } | { kind: "opened"; outcome: unknown };
