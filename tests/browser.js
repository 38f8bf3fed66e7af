// What the page's tests and the benchmark share.
import { chromium, firefox } from "playwright-core";

export const SITE = process.env.TILESCOPE_URL;
/** The same site, with the headers that let workers share memory. */
export const ISOLATED_SITE = process.env.TILESCOPE_ISOLATED_URL;
export const IS_FIREFOX = process.env.TILESCOPE_BROWSER === "firefox";

export function launch() {
  // This channel drives a stock Firefox, over WebDriver BiDi. From 1.65, Playwright sends a command that Firefox 157 lacks.
  if (IS_FIREFOX) return firefox.launch({ channel: "moz-firefox", executablePath: process.env.FIREFOX });
  return chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
}

/** Waits until the engine has been idle for a few frames. */
export function settle(page) {
  return page.evaluate(async () => {
    const start = performance.now();
    for (let quiet = 0; quiet < 6; ) {
      await new Promise(requestAnimationFrame);
      quiet = document.querySelector(".verdict[data-busy=false]") ? quiet + 1 : 0;
      if (performance.now() - start > 60_000) throw new Error("the engine is still busy");
    }
  });
}
