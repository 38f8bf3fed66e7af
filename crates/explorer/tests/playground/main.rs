//! The page's state and the engine, joined without a browser.

mod choosing;
mod editing;
mod weightless;
mod imaging;
mod keeping;
mod playground;
mod seeing;
mod sparing;
mod walk;
