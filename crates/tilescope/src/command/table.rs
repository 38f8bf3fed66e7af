//! Rows of cells, in columns for a terminal.

use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Padding, Style};

/// The first `texts` columns are set to the left, and the figures after them to the right.
pub fn lines(
    heads: &[&str],
    texts: usize,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> Vec<String> {
    let mut builder = Builder::default();
    builder.push_record(heads.iter().copied());
    rows.into_iter().for_each(|row| builder.push_record(row));
    let mut table = builder.build();
    table.with(Style::empty()).with(Padding::new(0, 2, 0, 0));
    table.modify(Columns::new(texts..), Alignment::right());
    table.to_string().lines().map(|line| line.trim_end().into()).collect()
}
