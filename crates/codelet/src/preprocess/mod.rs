//! Directives: includes, conditions and the definitions of macros.

mod condition;
mod expand;
mod headers;
mod macros;
mod settings;

pub use settings::{Includes, Settings};

use crate::lex::{self, Kind, Token, Word};
use crate::limits;
use crate::source::{Fault, File, Place, Result};
use macros::Macro;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

const PREDEFINED: [&str; 6] = [
    "__IPU__",
    "__POPC__",
    "__IPU_ARCH_VERSION__=2",
    "__cplusplus=201703L",
    "__clang__",
    "__GNUC__=4",
];

pub struct Preprocessor<'a> {
    files: &'a mut Vec<File>,
    includes: &'a dyn Includes,
    pub warnings: Vec<Fault>,
    macros: HashMap<Word, Rc<Macro>>,
    /// The files that said `#pragma once`.
    finished: HashSet<u32>,
    output: Vec<Token>,
    tokens_left: usize,
    depth: usize,
}

/// An `#if` that has not met its `#endif`.
struct Condition {
    place: Place,
    is_on: bool,
    /// One of its parts has been taken, or all of it is within a part that is off.
    is_decided: bool,
}

impl<'a> Preprocessor<'a> {
    /// `files` starts with the one that stands for the built-in headers.
    pub fn new(files: &'a mut Vec<File>, includes: &'a dyn Includes) -> Self {
        let (warnings, macros, finished, output) = Default::default();
        Self {
            files,
            includes,
            warnings,
            macros,
            finished,
            output,
            tokens_left: limits::TOKENS,
            depth: 0,
        }
    }

    /// The built-in headers' tokens, and then the file's.
    pub fn run(&mut self, file: File, settings: &Settings) -> Result<Vec<Token>> {
        let define = |given: &str| {
            let (name, value) = given.split_once('=').unwrap_or((given, "1"));
            format!("#define {name} {value}\n")
        };
        let own =
            PREDEFINED.into_iter().chain(settings.define.iter().map(String::as_str)).map(define);
        let directives: String =
            own.chain(settings.undefine.iter().map(|name| format!("#undef {name}\n"))).collect();
        self.read(&directives, Place::SYSTEM)
            .map_err(|fault| fault!(fault.place, "in a -D or -U option: {}", fault.message))?;
        // A user's macro must not reach into the headers, which a real file might not have included.
        let is_users = |name: &Word| !name.starts_with("__") && &**name != "NDEBUG";
        let users: Vec<_> = self.macros.extract_if(|name, _| is_users(name)).collect();
        headers::ALL.iter().try_for_each(|text| self.read(text, Place::SYSTEM))?;
        self.macros.extend(users);
        self.read_file(file, Place::default())?;
        Ok(std::mem::take(&mut self.output))
    }

    fn spend(&mut self, tokens: usize, place: Place) -> Result<()> {
        let left = self.tokens_left.checked_sub(tokens);
        self.tokens_left = left.ok_or_else(|| {
            Fault::limit(place, "macros and includes make a number of tokens", limits::TOKENS)
        })?;
        Ok(())
    }

    fn read_file(&mut self, file: File, from: Place) -> Result<()> {
        require!(
            file.text.len() <= limits::FILE_BYTES,
            from,
            "{} is past the limit of 8 MiB of C++ in one file",
            file.name
        );
        let number =
            self.files.iter().position(|known| known.name == file.name).unwrap_or_else(|| {
                self.files.push(file.clone());
                self.files.len() - 1
            }) as u32;
        if self.depth >= limits::INCLUDE_DEPTH {
            return Err(Fault::limit(from, "includes are nested", limits::INCLUDE_DEPTH));
        }
        self.depth += 1;
        if !self.finished.contains(&number) {
            self.spend(file.text.len() / 64, from)?;
            self.read(&file.text, number)?;
        }
        self.depth -= 1;
        Ok(())
    }

    fn read(&mut self, text: &str, file: u32) -> Result<()> {
        let (mut tokens, mut conditions, mut plain) =
            (lex::tokens(text, file).peekable(), Vec::<Condition>::new(), Vec::new());
        while let Some(token) = tokens.next() {
            self.spend(1, token.place)?;
            if !(token.starts_line && token.is("#")) {
                plain.extend(conditions.last().is_none_or(|last| last.is_on).then_some(token));
                continue;
            }
            let line: Vec<_> =
                std::iter::from_fn(|| tokens.next_if(|next| !next.starts_line)).collect();
            self.spend(line.len(), token.place)?;
            let Some((name, rest)) = line.split_first() else { continue };
            if !self.conditional(name, rest, &mut conditions)?
                && conditions.last().is_none_or(|last| last.is_on)
            {
                self.flush(&mut plain)?;
                self.directive(name, rest)?;
            }
        }
        match conditions.pop() {
            Some(open) => Err(fault!(open.place, "this condition has no `#endif`")),
            None => self.flush(&mut plain),
        }
    }

    fn flush(&mut self, plain: &mut Vec<Token>) -> Result<()> {
        let expanded = self.expand(std::mem::take(plain), &mut Vec::new(), 0)?;
        self.output.extend(expanded);
        Ok(())
    }

    /// Says whether the directive is one that switches text on or off.
    fn conditional(
        &mut self,
        name: &Token,
        rest: &[Token],
        conditions: &mut Vec<Condition>,
    ) -> Result<bool> {
        let mut open = match &*name.text {
            "if" | "ifdef" | "ifndef" => Condition {
                place: name.place,
                is_on: false,
                is_decided: conditions.last().is_some_and(|outer| !outer.is_on),
            },
            "elif" | "else" | "endif" => conditions
                .pop()
                .ok_or_else(|| fault!(name.place, "`#{}` has no `#if`", name.text))?,
            _ => return Ok(false),
        };
        let is_defined = rest.first().is_some_and(|word| self.is_defined(&word.text));
        open.is_on = match &*name.text {
            "endif" => return Ok(true),
            _ if open.is_decided => false,
            "ifdef" => is_defined,
            "ifndef" => !is_defined,
            "else" => true,
            _ => self.holds(rest, name.place)?,
        };
        open.is_decided |= open.is_on;
        conditions.push(open);
        Ok(true)
    }

    fn is_defined(&self, name: &str) -> bool {
        self.macros.contains_key(name) || name == "__has_include"
    }

    fn directive(&mut self, name: &Token, rest: &[Token]) -> Result<()> {
        let place = name.place;
        match &*name.text {
            "define" => {
                let (word, rest) = rest
                    .split_first()
                    .filter(|(word, _)| word.kind == Kind::Word)
                    .ok_or_else(|| fault!(place, "`#define` needs a name"))?;
                self.macros.insert(word.text.clone(), Macro::new(rest)?.into());
            }
            "undef" => rest.iter().take(1).for_each(|word| drop(self.macros.remove(&word.text))),
            "include" => {
                let is_plain =
                    rest.first().is_some_and(|first| first.is("<") || first.kind == Kind::Text);
                let wanted = if is_plain {
                    rest.to_vec()
                } else {
                    self.expand(rest.to_vec(), &mut Vec::new(), 0)?
                };
                if let Some(file) = self.find_include(&wanted, place)? {
                    self.read_file(file, place)?;
                }
            }
            "pragma" if rest.first().is_some_and(|word| word.is("once")) => {
                _ = self.finished.insert(place.file)
            }
            "pragma" if rest.first().is_some_and(|word| word.is("pack")) => {
                return Err(fault!(place, "`#pragma pack` is not supported"));
            }
            "pragma" | "line" => {}
            "error" => return Err(fault!(place, "#error {}", macros::spelling(rest))),
            "warning" => self.warnings.push(*fault!(place, "#warning {}", macros::spelling(rest))),
            other => return Err(fault!(place, "`#{other}` is not a directive")),
        }
        Ok(())
    }

    /// Nothing, for a built-in header: they have all been read already.
    fn find_include(&self, wanted: &[Token], place: Place) -> Result<Option<File>> {
        let written = macros::spelling(wanted);
        let name = written.strip_prefix(['<', '"']).and_then(|name| name.split(['>', '"']).next());
        let name = name.ok_or_else(|| fault!(place, "`#include` needs \"a name\" or <a name>"))?;
        let from = self
            .files
            .get(place.file as usize)
            .filter(|_| written.starts_with('"'))
            .map(|file| &*file.name);
        let own = || {
            self.includes
                .find(name, from)
                .map(|(name, text)| File { name: name.into(), text: text.into() })
        };
        if headers::is_built_in(name) {
            return Ok(None);
        }
        own().map(Some).ok_or_else(|| {
            fault!(place, "the header `{name}` is not found").with_hint("only the tile's headers are built in: give your own by -I, or drop them on the page")
        })
    }
}
