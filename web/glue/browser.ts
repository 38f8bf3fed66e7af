import type { TextEditor } from "./editor";
import { fetchWhole, SITE } from "./site";

/** What the Rust of the page asks of the browser, besides the engine and the shelf. */
export class Browser {
  constructor(readonly site: string) {}

  /** A taste of the user's, which is not worth a fault if storage is denied. */
  recall(name: string): string | undefined {
    try {
      return localStorage.getItem(`tilescope.${name}`) ?? undefined;
    } catch {
      return undefined;
    }
  }

  remember(name: string, value: string): void {
    try {
      localStorage.setItem(`tilescope.${name}`, value);
    } catch {
      // It then lasts for this visit.
    }
  }

  download(name: string, contents: BlobPart): void {
    const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(new Blob([contents])), download: name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }

  async downloadPicture(name: string, pane: HTMLElement): Promise<void> {
    const { domToBlob } = await import("modern-screenshot");
    // The picture is made from markup, in which a control has only its attributes.
    for (const option of pane.querySelectorAll("option")) option.defaultSelected = option.selected;
    for (const box of pane.querySelectorAll<HTMLInputElement>("[type=checkbox]")) box.defaultChecked = box.checked;
    this.download(name, await domToBlob(pane, { scale: 2, font: false, features: { restoreScrollPosition: true } }));
  }

  async pageTemplate(): Promise<string> {
    if (document.querySelector("body.standalone")) throw new Error("a page that stands alone cannot make another, but it can export the project");
    return (await fetchWhole(new URL("standalone.html", SITE))).text();
  }

  async copy(text: string): Promise<void> {
    await navigator.clipboard.writeText(text);
  }

  /** The editor is fetched when its tab is first shown. */
  async makeEditor(parent: HTMLElement, onChange: (text: string) => void, isCpp: boolean): Promise<TextEditor> {
    const { TextEditor } = await import("./editor");
    return new TextEditor(parent, onChange, isCpp);
  }
}
