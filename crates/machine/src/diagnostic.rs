//! Errors and warnings as data. Low code says what is wrong, and its callers add where.

use crate::prelude::*;
use core::fmt;

pub type Result<T, E = Diagnostic> = core::result::Result<T, E>;

/// Builds an error [`Diagnostic`] from a format string.
#[macro_export]
macro_rules! error {
    ($($format:tt)*) => { $crate::diagnostic::Diagnostic::error(format_args!($($format)*)) };
}

/// Returns an error [`Diagnostic`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($holds:expr, $($format:tt)*) => {
        if let false = $holds {
            return Err($crate::error!($($format)*).into());
        }
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

/// A text other than the model's, which a message can point into.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    pub name: Arc<str>,
    pub text: Arc<str>,
}

/// Byte offsets into a text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        Self { start: range.start, end: range.end }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub hint: Option<String>,
    pub span: Option<Span>,
    /// What the span is in, unless that is the model's text.
    pub file: Option<Arc<File>>,
    /// The name of the op at fault.
    pub op: Option<String>,
    pub tile: Option<u32>,
}

impl Diagnostic {
    pub fn error(message: impl fmt::Display) -> Self {
        let message = message.to_string();
        Self {
            severity: Severity::Error,
            message,
            hint: None,
            span: None,
            file: None,
            op: None,
            tile: None,
        }
    }

    pub fn warning(message: impl fmt::Display) -> Self {
        Self { severity: Severity::Warning, ..Self::error(message) }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn with_hint(self, hint: impl fmt::Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }

    /// Places it in the text, unless it already has a more exact place.
    pub fn at(self, span: impl Into<Option<Span>>) -> Self {
        Self { span: self.span.or(span.into()), ..self }
    }

    pub fn in_op(self, name: &str) -> Self {
        Self { op: Some(name.into()), ..self }
    }

    pub fn on_tile(self, tile: u32) -> Self {
        Self { tile: Some(tile), ..self }
    }

    /// Puts the name of the file or op that it concerns before the message.
    pub fn about(self, subject: impl fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, " ({hint})"))
    }
}

impl core::error::Error for Diagnostic {}

/// Every reason why a model was refused, with any warnings met on the way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal(pub Vec<Diagnostic>);

impl From<Diagnostic> for Refusal {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&joined(&self.0, "\n"))
    }
}

impl core::error::Error for Refusal {}

/// Items written out for a message.
pub fn joined<T: fmt::Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// A count and its noun: "1 tile", "4 tiles".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A size in binary units: "768 B", "41.5 KiB".
pub fn byte_size(bytes: u64) -> String {
    let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
    let Some((size, unit)) = units.into_iter().find(|&(size, _)| bytes >= size) else {
        return format!("{bytes} B");
    };
    let amount = bytes as f64 / size as f64;
    let decimals = usize::from(amount < 100.0 && !bytes.is_multiple_of(size));
    format!("{amount:.decimals$} {unit}")
}

/// The name that a mistyped one most likely stands for, if any is near.
pub fn nearest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST: usize = 200;
    let plain = |name: &str| -> Vec<char> { name.to_lowercase().chars().take(LONGEST).collect() };
    let typed = plain(typed);
    let scored = names.into_iter().filter_map(|name| {
        let own = plain(name);
        let distance = edit_distance(&typed, &own);
        (3 * distance <= 2 * typed.len().max(own.len())).then_some((distance, name))
    });
    scored.min_by_key(|&(distance, _)| distance).map(|(_, name)| name)
}

/// How many letters must be added, dropped or changed to make one of the other.
fn edit_distance(a: &[char], b: &[char]) -> usize {
    let mut row: Vec<usize> = (0..=b.len()).collect();
    for (done, own) in a.iter().enumerate() {
        let mut diagonal = core::mem::replace(&mut row[0], done + 1);
        for (at, other) in b.iter().enumerate() {
            let best = (diagonal + usize::from(own != other)).min(row[at].min(row[at + 1]) + 1);
            diagonal = core::mem::replace(&mut row[at + 1], best);
        }
    }
    row[b.len()]
}
