//! `tilescope generate`: decodes greedily, and prints the words as they come.

use crate::arguments::Generation;
use crate::context::Context;
use crate::{work, writing};
use std::path::Path;
use tilescope::{Refusal, error};

pub fn execute(
    generation: &Generation,
    destinations: &[(&str, &Path)],
    context: &mut Context,
) -> Result<(), Refusal> {
    work::gather(&generation.job, true, context)?;
    writing::require_apart(destinations, &context.reader.paths())?;
    Err(error!("decoding is not supported yet").into())
}
