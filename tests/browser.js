// What the page's tests and the benchmark share.
import { chromium } from "playwright-core";

export const SITE = process.env.TILESCOPE_URL;

export function launch() {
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
