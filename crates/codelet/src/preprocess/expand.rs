//! Replaces macros by their bodies.

use super::Preprocessor;
use super::macros::{Macro, spelling};
use crate::lex::{self, Kind, Token, Word};
use crate::limits;
use crate::source::{Fault, Result};

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// Tokens still to be read, the next last. `None` marks the end of the innermost macro's body.
type Pending = Vec<Option<Token>>;

fn next(pending: &mut Pending, active: &mut Vec<Word>) -> Option<Token> {
    loop {
        match pending.pop()? {
            Some(token) => return Some(token),
            None => drop(active.pop()),
        }
    }
}

fn arguments(
    name: &Token,
    definition: &Macro,
    count: usize,
    pending: &mut Pending,
    active: &mut Vec<Word>,
) -> Result<Vec<Vec<Token>>> {
    let (mut arguments, mut depth) = (vec![Vec::new()], 0);
    next(pending, active);
    loop {
        let token = next(pending, active).ok_or_else(|| {
            fault!(name.place, "the call of the macro `{}` has no `)`", name.text)
        })?;
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        match arguments.len() {
            _ if depth < 0 => break,
            taken if depth == 0 && token.is(",") && !(definition.is_variadic && taken == count) => {
                arguments.push(Vec::new())
            }
            taken => arguments[taken - 1].push(token),
        }
    }
    if (definition.is_variadic && arguments.len() + 1 == count)
        || (count == 0 && arguments.len() == 1 && arguments[0].is_empty())
    {
        arguments.resize(count, Vec::new());
    }
    require!(
        arguments.len() == count,
        name.place,
        "the macro `{}` takes {count} arguments, but is given {}",
        name.text,
        arguments.len()
    );
    Ok(arguments)
}

impl Preprocessor<'_> {
    /// `active` has the macros whose bodies are being read.
    pub(super) fn expand(
        &mut self,
        tokens: Vec<Token>,
        active: &mut Vec<Word>,
        depth: usize,
    ) -> Result<Vec<Token>> {
        let (mut pending, mut output): (Pending, _) =
            (tokens.into_iter().rev().map(Some).collect(), Vec::new());
        while let Some(mut token) = next(&mut pending, active) {
            let found = (token.kind == Kind::Word && !token.is_painted)
                .then(|| self.macros.get(&token.text).cloned())
                .flatten();
            token.is_painted |= found.is_some() && active.contains(&token.text);
            let is_called =
                || pending.iter().rev().flatten().next().is_some_and(|next| next.is("("));
            let Some(definition) = found
                .filter(|found| !token.is_painted && (found.parameters.is_none() || is_called()))
            else {
                output.push(match &*token.text {
                    "__LINE__" => token.replaced(Kind::Number, &token.place.line.to_string()),
                    "__FILE__" => token
                        .replaced(Kind::Text, &quoted(&self.files[token.place.file as usize].name)),
                    _ => token,
                });
                continue;
            };
            if depth.max(active.len()) > limits::NESTING / 2 {
                return Err(Fault::limit(token.place, "macros are nested", limits::NESTING / 2));
            }
            let given = definition
                .parameters
                .as_ref()
                .map(|own| arguments(&token, &definition, own.len(), &mut pending, active));
            let body = self.substitute(
                &token,
                &definition,
                &given.transpose()?.unwrap_or_default(),
                active,
                depth,
            )?;
            active.push(token.text);
            pending.push(None);
            pending.extend(body.into_iter().rev().map(Some));
        }
        Ok(output)
    }

    /// The body's own tokens take the place of the call, so that faults point at the user's line.
    fn substitute(
        &mut self,
        call: &Token,
        definition: &Macro,
        arguments: &[Vec<Token>],
        active: &mut Vec<Word>,
        depth: usize,
    ) -> Result<Vec<Token>> {
        let argument = |token: &Token| {
            Some(
                &arguments
                    [definition.parameters.as_ref()?.iter().position(|own| *own == token.text)?],
            )
        };
        let (mut output, mut body) = (Vec::<Token>::new(), definition.body.iter().peekable());
        let (mut is_joined, mut was_empty) = (false, false);
        self.spend(1 + arguments.iter().map(Vec::len).sum::<usize>(), call.place)?;
        while let Some(token) = body.next() {
            if token.is("##") {
                is_joined = true;
                continue;
            }
            let is_raw = is_joined || body.peek().is_some_and(|next| next.is("##"));
            let mut part = match (
                argument(token),
                body.next_if(|next| token.is("#") && argument(next).is_some()).and_then(argument),
            ) {
                (_, Some(named)) => vec![call.replaced(Kind::Text, &quoted(&spelling(named)))],
                (Some(given), _) if is_raw => given.clone(),
                (Some(given), _) => self.expand(given.clone(), active, depth + 1)?,
                (None, None) => vec![Token { place: call.place, ..token.clone() }],
            };
            self.spend(
                part.len() + part.first().map_or(0, |first| first.text.len() / 16),
                call.place,
            )?;
            part.iter_mut().take(1).for_each(|first| first.follows_blank = token.follows_blank);
            let is_empty = part.is_empty() && (!is_joined || was_empty);
            if let Some(left) =
                output.pop_if(|left| is_joined && !was_empty && part.is_empty() == left.is(","))
            {
                // A comma that is joined to no arguments goes, as in GCC.
                if let Some(right) = part.first() {
                    let joined = format!("{}{}", left.text, right.text);
                    let pieces = lex::tokens(&joined, 0).map(|piece| Token {
                        is_painted: false,
                        ..left.replaced(piece.kind, &piece.text)
                    });
                    part.splice(..1, pieces.collect::<Vec<_>>());
                }
            }
            output.append(&mut part);
            (is_joined, was_empty) = (false, is_empty);
        }
        Ok(output)
    }
}
