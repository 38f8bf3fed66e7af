//! A macro as it is defined.

use crate::lex::{Token, Word};
use crate::source::Result;

pub struct Macro {
    /// Absent if it is not written like a call.
    pub parameters: Option<Vec<Word>>,
    pub is_variadic: bool,
    pub body: Vec<Token>,
}

impl Macro {
    /// From what follows its name.
    pub fn new(tokens: &[Token]) -> Result<Self> {
        let Some(open) = tokens.first().filter(|open| open.is("(") && !open.follows_blank) else {
            return Ok(Self { parameters: None, is_variadic: false, body: tokens.to_vec() });
        };
        let close = tokens
            .iter()
            .position(|token| token.is(")"))
            .ok_or_else(|| fault!(open.place, "the macro's parameters have no `)`"))?;
        let name = |item: &[Token]| {
            item.first().map(|first| {
                if first.is("...") { "__VA_ARGS__".into() } else { first.text.clone() }
            })
        };
        let parameters = tokens[1..close].split(|token| token.is(",")).filter_map(name).collect();
        Ok(Self {
            parameters: Some(parameters),
            is_variadic: tokens[close - 1].is("..."),
            body: tokens[close + 1..].to_vec(),
        })
    }
}

pub fn spelling(tokens: &[Token]) -> String {
    let spaced = tokens.iter().enumerate().flat_map(|(index, token)| {
        [if index > 0 && token.follows_blank { " " } else { "" }, &token.text]
    });
    spaced.collect()
}
