//! Lines and lists. A comment belongs to the item whose line it ends, or that it stands above.

use super::Editor;
use tilescope_core::diagnostic::{Result, Span};

impl Editor {
    pub(super) fn line_start(&self, at: usize) -> usize {
        self.text[..at].rfind('\n').map_or(0, |end| end + 1)
    }

    fn before_in_line(&self, at: usize) -> &str {
        &self.text[self.line_start(at)..at]
    }

    pub(super) fn begins_line(&self, at: usize) -> bool {
        self.before_in_line(at).trim().is_empty()
    }

    /// The rest of the line with its end, if it holds no more than a comma and a comment.
    pub(super) fn tail(&self, at: usize) -> Option<&str> {
        let rest = self.text[at..].split_inclusive('\n').next()?;
        matches!(rest.split('#').next()?.trim(), "" | ",").then_some(rest)
    }

    /// An item's lines with their trailing comment, unless it shares one.
    pub(super) fn own_lines(&self, item: Span) -> Option<Span> {
        let tail = self.tail(item.end).filter(|_| self.begins_line(item.start))?;
        Some((self.line_start(item.start)..item.end + tail.len()).into())
    }

    pub(super) fn with_comments_above(&self, lines: Span) -> Span {
        let mut start = lines.start;
        while self.text[..start].ends_with('\n')
            && self.before_in_line(start - 1).trim_start().starts_with('#')
        {
            start = self.line_start(start - 1);
        }
        (start..lines.end).into()
    }

    /// Replaces item `index` of a bracketed list, adds an item if there is no index, or removes one.
    pub(super) fn set_item(
        &mut self,
        list: Span,
        items: &[Span],
        index: Option<usize>,
        new: Option<String>,
    ) -> Result<()> {
        match (index, new, items.last()) {
            (None, None, _) => Ok(()),
            (Some(index), Some(new), _) => self.replace(vec![(items[index], new)]),
            (None, Some(new), None) => self.insert(list.start + 1, new),
            (None, Some(new), Some(&last)) => self.add_after(last, &new),
            (Some(index), None, _) => self.remove_item(list, items, index),
        }
    }

    fn add_after(&mut self, last: Span, new: &str) -> Result<()> {
        let before = self.before_in_line(last.start);
        let indent = &before[..before.len() - before.trim_start().len()];
        let Some(tail) = self.tail(last.end).filter(|tail| tail.contains('#')) else {
            let gap = if self.begins_line(last.start) { format!("\n{indent}") } else { " ".into() };
            return self.insert(last.end, format!(",{gap}{new}"));
        };
        let comma = if tail.trim_start().starts_with(',') { "" } else { "," };
        let lines = format!("{comma}{tail}{indent}{new}\n");
        self.replace(vec![((last.end..last.end + tail.len()).into(), lines)])
    }

    /// One comma goes with it, and the comment that ends a line of its own, but no other.
    fn remove_item(&mut self, list: Span, items: &[Span], index: usize) -> Result<()> {
        let item = items[index];
        let gap = match (items.get(index + 1), index.checked_sub(1)) {
            (None, Some(previous)) => items[previous].end..item.start,
            (next, _) => item.end..next.map_or(list.end - 1, |next| next.start),
        };
        let comma = self.comma_in(gap.clone());
        if let Some(lines) = self.own_lines(item) {
            let comma = comma.filter(|comma| !lines.range().contains(&comma.start));
            let removed = comma.into_iter().chain([lines]);
            return self.replace(removed.map(|span| (span, String::new())).collect());
        }
        let between = if self.text[gap.clone()].contains('#') { comma } else { Some(gap.into()) };
        self.replace(between.into_iter().chain([item]).map(|span| (span, String::new())).collect())
    }

    /// One in a comment does not count.
    fn comma_in(&self, gap: std::ops::Range<usize>) -> Option<Span> {
        let mut at = gap.start;
        for line in self.text[gap].split_inclusive('\n') {
            if let Some(found) = line.split('#').next()?.find(',') {
                return Some((at + found..at + found + 1).into());
            }
            at += line.len();
        }
        None
    }
}
