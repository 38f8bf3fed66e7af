//! `tilescope generate`: decodes greedily, and prints the words as they come.

use crate::arguments::Generation;
use crate::context::Context;
use crate::progress::Progress;
use crate::work::{self, Work};
use crate::{inspect, writing};
use std::io::Write;
use std::path::Path;
use tilescope::decoding::{Decoder, DecodingReport, Tokenizer, Words};
use tilescope::numeric::{Array, DType, TensorType};
use tilescope::{Inputs, Refusal, Result, Session, ensure, error};
use tilescope_core::decoding::{prompt_shape, require_room};
use tilescope_core::diagnostic::{byte_size, counted, joined};
use tilescope_core::tiles::Timeline;
use tilescope_formats::npz;

const PROMPT: &str = "input_ids";

pub fn execute(
    generation: &Generation,
    destinations: &[(&str, &Path)],
    context: &mut Context,
) -> Result<(), Refusal> {
    let Generation { job, tokens: count, .. } = generation;
    let Work { model, registry, options, mut inputs, .. } = work::gather(job, *count > 0, context)?;
    let read_tokenizer = |path: &Path| {
        Tokenizer::from_json(&context.reader.read(path)?)
            .map_err(|fault| fault.about(path.display()))
    };
    let tokenizer = generation.tokenizer.as_deref().map(read_tokenizer).transpose()?;
    writing::require_apart(destinations, &context.reader.paths())?;
    let prompt = prompt(generation, tokenizer.as_ref(), &mut inputs)?;
    let [batch, length] = prompt_shape(&prompt)?;
    let cache = generation.cache.unwrap_or(length.saturating_add(*count.max(&1)));
    require_room(length, *count, cache)?;

    let progress = Progress::new("planning");
    let mut decoder = Decoder::new(model, registry, options, &inputs, cache)?;
    if job.verify {
        progress.begin("checking the plans", None);
        decoder
            .verify()
            .map_err(|fault| fault.about("the plan checker found a fault in Tilescope"))?;
    }
    let prompt: Vec<_> = prompt.numbers().map(|token| token.integer() as i64).collect();
    let words = |sample| tokenizer.as_ref().map(|own| own.words_after(sample)).transpose();
    let words = prompt.chunks(length).map(words).collect::<Result<_>>()?;
    let outcome = decode(&mut decoder, *count, words, &progress, context);
    progress.end();
    let report =
        DecodingReport::with_warnings(&decoder, &job.detail(), &context.warnings, &context.text);
    context.warnings.extend(decoder.warnings());
    let samples = outcome?;
    let report = report?;

    context.print(&summary(&decoder));
    if let Some(path) = &generation.outputs {
        let ty = TensorType::new(DType::I64, [batch, *count]);
        let outputs = [("tokens".to_string(), Array::from_numbers(ty, samples.concat()))];
        writing::write(path, |file| npz::write(&outputs, file))?;
    }
    context.write_report(job, &report)?;
    if let Some(count) = job.top {
        let pass = decoder.token_pass();
        context.print(&inspect::top(pass.compiled(), &pass.tally(), count));
    }
    for node in &job.why {
        context.print(&inspect::why(&report.token_pass, node)?);
    }
    if job.report.is_none() {
        context.print(&inspect::mappings(&report.token_pass));
    }
    ensure!(
        !job.require_fit || decoder.fits(),
        "the program does not fit, and --require-fit asks that it does"
    );
    Ok(())
}

/// The prompt's tokens, which are then among the inputs.
fn prompt(
    generation: &Generation,
    tokenizer: Option<&Tokenizer>,
    inputs: &mut Inputs,
) -> Result<Array> {
    if let Some((text, tokenizer)) = generation.prompt.as_ref().zip(tokenizer) {
        let earlier = inputs.insert(PROMPT.into(), tokenizer.encode(text)?);
        ensure!(earlier.is_none(), "the prompt is given twice, as --prompt and as `{PROMPT}`");
    }
    inputs.get(PROMPT).cloned().ok_or_else(|| {
        error!("there is no prompt").with_hint(
            "give --prompt TEXT with --tokenizer tokenizer.json, or --input input_ids=F.npy",
        )
    })
}

/// Gives each sample's new tokens. The first sample's text is printed as it comes, and the others' after it.
fn decode(
    decoder: &mut Decoder,
    count: usize,
    mut words: Vec<Option<Words>>,
    progress: &Progress,
    context: &mut Context,
) -> Result<Vec<Vec<i64>>, Refusal> {
    let mut samples = vec![Vec::new(); decoder.batch()];
    let mut texts = vec![String::new(); decoder.batch()];
    let is_streamed = words[0].is_some() && !context.prints_report;
    progress.begin("decoding", Some(count));
    let outcome = (0..count).try_for_each(|step| {
        progress.reach(step);
        for (sample, token) in decoder.next_tokens()?.into_iter().enumerate() {
            samples[sample].push(token);
            texts[sample].extend(words[sample].as_mut().map(|own| own.add(token)).transpose()?);
        }
        if is_streamed {
            progress.end();
            stream(&std::mem::take(&mut texts[0]));
        }
        Ok::<_, Refusal>(())
    });
    progress.end();
    if is_streamed && !samples[0].is_empty() {
        texts.iter().for_each(|text| stream(&format!("{text}\n")));
    }
    outcome?;
    for sample in samples.iter().filter(|sample| !sample.is_empty()) {
        context.print(&[format!("tokens    {}", joined(sample, ", "))]);
    }
    Ok(samples)
}

/// Control characters could drive the terminal. If it cannot be written, the summary will say so.
fn stream(text: &str) {
    let harmless = text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}");
    let mut out = std::io::stdout().lock();
    let _ = out.write_all(harmless.as_bytes()).and_then(|()| out.flush());
}

fn describe_pass(pass: &Session) -> String {
    let plan = &pass.compiled().plan;
    let cycles = Timeline::new(plan, &pass.tally()).cycles.total();
    format!("{} and an estimated {cycles} cycles", counted(plan.steps.len(), "step"))
}

fn summary(decoder: &Decoder) -> Vec<String> {
    let target = decoder.token_pass().options().target;
    let memory = decoder.memory();
    let tile = memory.fullest_tile() as usize;
    let speed = decoder.speed();
    let prompt = match decoder.prompt_pass() {
        Some(pass) => format!("in one pass of {}", describe_pass(pass)),
        None => "through the token's pass".into(),
    };
    vec![
        format!(
            "target    {}, {} of {}",
            target.chip().name,
            counted(target.ipus() as usize, "IPU"),
            counted(target.tiles_per_ipu() as usize, "tile")
        ),
        format!("prompt    {}, {prompt}", counted(decoder.prompt_length(), "token")),
        format!("token     a pass of {}", describe_pass(decoder.token_pass())),
        format!(
            "cache     {} in {}, which stay on the tiles",
            counted(decoder.cache_length(), "token"),
            byte_size(decoder.cache_bytes())
        ),
        format!(
            "memory    {}: the fullest tile, {tile}, holds {} of data and an estimated {} of code and stacks, of {}",
            if decoder.fits() { "fits" } else { "DOES NOT FIT" },
            byte_size(memory.peak_bytes[tile]),
            byte_size(memory.overhead_bytes[tile]),
            byte_size(target.chip().bytes_per_tile),
        ),
        format!(
            "speed     an estimated {:.3} ms to the first token, then {:.1} tokens a second",
            speed.first_token_seconds * 1e3,
            speed.tokens_per_second
        ),
    ]
}
