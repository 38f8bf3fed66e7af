import { acceptCompletion, autocompletion, type CompletionContext, type CompletionResult } from "@codemirror/autocomplete";
import { defaultKeymap, indentWithTab } from "@codemirror/commands";
import { bracketMatching, syntaxHighlighting } from "@codemirror/language";
import { lintGutter, setDiagnostics } from "@codemirror/lint";
import { Annotation } from "@codemirror/state";
import { drawSelection, EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import { cpp, onnxText } from "./languages";

interface Signature {
  domain: string;
  op_type: string;
  summary: string;
  attributes: { name: string; kind: string; suggestion: string }[];
}

interface Problem {
  is_error: boolean;
  message: string;
  hint?: string;
  tile?: number;
  span?: { start: number; end: number };
}

/** Marks a change that the page made, which must not be reported back to it. */
const fromPage = Annotation.define<boolean>();

export class TextEditor {
  private readonly view: EditorView;
  private catalog: Signature[] = [];
  private values: string[] = [];

  constructor(parent: HTMLElement, onChange: (text: string) => void, isCpp: boolean) {
    const reportChanges = EditorView.updateListener.of((update) => {
      if (update.docChanged && !update.transactions.some((change) => change.annotation(fromPage))) onChange(update.state.doc.toString());
    });
    // There is no history here: the page has one for the text and the canvas together.
    const extensions = [
      lineNumbers(),
      lintGutter(),
      drawSelection(),
      bracketMatching(),
      isCpp
        ? [cpp, placeholder("Paste the codelet that you would give to popc, or drop its files here. Its vertices then appear under Add op.")]
        : [onnxText, autocompletion({ override: [(context) => this.complete(context)], icons: false })],
      syntaxHighlighting(classHighlighter),
      // After Escape, Tab leaves the editor as usual.
      keymap.of([isCpp ? indentWithTab : { key: "Tab", run: acceptCompletion }, ...defaultKeymap]),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": isCpp ? "C++ source" : "The model's text", tabindex: "0" }),
      reportChanges,
    ];
    this.view = new EditorView({ parent, extensions });
  }

  private complete(context: CompletionContext): CompletionResult | null {
    const word = context.matchBefore(/[\w.]*/);
    if (word === null || (word.text === "" && !context.explicit) || /^\d/.test(word.text)) return null;
    const before = context.state.sliceDoc(Math.max(0, word.from - 2000), word.from);
    if (/#[^\n]*$/.test(before)) return null;
    const code = before.replace(/#.*/g, "");
    const fullName = (op: Signature): string => (op.domain ? `${op.domain}.` : "") + op.op_type;
    const [, opName, attributes] = /=\s*([\w.]+)\s*<([^>]*)$/.exec(code) ?? [];
    if (opName !== undefined) {
      const known = /(^|,)\s*$/.test(attributes) ? this.catalog.find((op) => fullName(op) === opName)?.attributes : [];
      const options = (known ?? []).map(({ name, kind, suggestion }) => ({ label: name, detail: kind, apply: `${name} = ${suggestion}` }));
      return { from: word.from, options };
    }
    if (/=\s*$/.test(code)) return { from: word.from, options: this.catalog.map((op) => ({ label: fullName(op), info: op.summary })) };
    return /=\s*[\w.]+\s*(<[^>]*>)?\s*\([^)]*$/.test(code) ? { from: word.from, options: this.values.map((label) => ({ label })) } : null;
  }

  setVocabulary(catalog: Signature[], values: string[]): void {
    this.catalog = catalog;
    this.values = values;
  }

  /** Replaces only the part that differs, so that the cursor and the scroll stay. */
  setText(text: string): void {
    const old = this.view.state.doc.toString();
    if (old === text) return;
    let from = 0;
    let kept = 0;
    while (from < old.length && old[from] === text[from]) from++;
    while (kept < Math.min(old.length, text.length) - from && old.at(-1 - kept) === text.at(-1 - kept)) kept++;
    const changes = { from, to: old.length - kept, insert: text.slice(from, text.length - kept) };
    // A fault's line must not stay selected in another example's text.
    const selection = this.view.hasFocus || this.view.state.selection.main.empty ? undefined : { anchor: from };
    this.view.dispatch({ changes, selection, annotations: fromPage.of(true) });
  }

  setProblems(problems: Problem[]): void {
    const end = this.view.state.doc.length;
    const marks = problems.flatMap(({ is_error, message, hint, span }) => {
      const text = hint ? `${message}\n${hint}` : message;
      const severity = is_error ? ("error" as const) : ("warning" as const);
      return span ? [{ from: Math.min(span.start, end), to: Math.min(span.end, end), severity, message: text }] : [];
    });
    this.view.dispatch(setDiagnostics(this.view.state, marks));
    // A fault on a tile selects its line, but never takes the cursor from someone who is typing.
    const fault = problems.find(({ is_error, tile }) => is_error && tile !== undefined)?.span;
    if (fault === undefined || this.view.hasFocus) return;
    const line = this.view.state.doc.lineAt(Math.min(fault.start, end));
    this.view.dispatch({ selection: { anchor: line.from, head: line.to }, scrollIntoView: true });
  }

  reveal(offset: number): void {
    this.view.dispatch({ selection: { anchor: Math.min(offset, this.view.state.doc.length) }, scrollIntoView: true });
    this.view.focus();
  }
}
