//! What the preprocessor is told from outside.

use std::collections::BTreeMap;

/// As `-D` and `-U` give them. Those that are undefined go last.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Settings {
    pub define: Vec<String>,
    pub undefine: Vec<String>,
}

/// Where a user's own headers come from.
pub trait Includes {
    /// A header's full name and its text. `from` is the file that asks, if it uses quotes.
    fn find(&self, name: &str, from: Option<&str>) -> Option<(String, String)>;
}

/// Headers by name. One that is asked for in a folder is also found by its own name alone.
impl Includes for BTreeMap<String, String> {
    fn find(&self, name: &str, _: Option<&str>) -> Option<(String, String)> {
        let (name, text) =
            self.get_key_value(name).or_else(|| self.get_key_value(name.rsplit('/').next()?))?;
        Some((name.clone(), text.clone()))
    }
}
