//! The parser's state: where it is, and what kind of thing each name is.

use super::tree::{Body, Declaration};
use crate::lex::{Kind, Token, Word};
use crate::limits;
use crate::source::{Fault, Place, Result};
use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

/// Keywords that start something outside the subset, and what to call it.
const REFUSED: [(&str, &str); 12] = [
    ("new", "`new` (a tile has no heap)"),
    ("delete", "`delete` (a tile has no heap)"),
    ("throw", "`throw` (a tile has no exceptions)"),
    ("try", "`try` (a tile has no exceptions)"),
    ("goto", "`goto`"),
    ("virtual", "`virtual`"),
    ("dynamic_cast", "`dynamic_cast`"),
    ("typeid", "`typeid`"),
    ("concept", "`concept`"),
    ("requires", "`requires`"),
    ("...", "a parameter pack (`...`)"),
    ("->*", "a pointer to a member"),
];

#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "__attribute__", "__fp16", "alignas", "alignof", "and", "asm", "auto", "bool", "break", "case", "char", "class", "const", "const_cast",
    "constexpr", "continue", "decltype", "default", "delete", "do", "double", "dynamic_cast", "else", "enum", "explicit", "extern", "false",
    "float", "for", "friend", "goto", "if", "inline", "int", "long", "mutable", "namespace", "new", "noexcept", "not", "nullptr", "operator",
    "or", "private", "protected", "public", "register", "reinterpret_cast", "return", "short", "signed", "sizeof", "static", "static_assert",
    "static_cast", "struct", "switch", "template", "this", "throw", "true", "try", "typedef", "typeid", "typename", "union", "unsigned",
    "using", "virtual", "void", "volatile", "while",
];

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Role {
    pub is_type: bool,
    pub is_value: bool,
    pub is_template: bool,
}

impl Role {
    pub const TYPE: Self = Self { is_type: true, is_value: false, is_template: false };
    pub const VALUE: Self = Self { is_type: false, is_value: true, is_template: false };

    fn add(&mut self, other: Self) {
        *self = Self {
            is_type: self.is_type || other.is_type,
            is_value: self.is_value || other.is_value,
            is_template: self.is_template || other.is_template,
        };
    }
}

pub type Names = HashMap<Word, Role>;

/// A member function's body, which is read once its class's names are all known.
pub struct Deferred {
    pub body: Rc<OnceCell<Body>>,
    pub start: usize,
    /// Its parameters, and any of its template's.
    pub scopes: Vec<Names>,
}

pub struct Parser {
    pub tokens: Vec<Token>,
    pub at: usize,
    pub scopes: Vec<Names>,
    /// Every role that each name has in any class or namespace.
    pub anywhere: Names,
    pub member_templates: HashSet<Word>,
    /// The classes that are being defined, and their bodies that wait for them to end.
    pub classes: Vec<Word>,
    pub deferred: Vec<Deferred>,
    /// How many scopes there are, up to the innermost class's.
    pub class_scope: usize,
    /// Classes and enums that were defined within the current declaration's type.
    pub hoisted: Vec<Declaration>,
    /// The declaration that follows is a template's.
    pub is_templated: bool,
    /// A `>` ends the current expression.
    pub is_in_arguments: bool,
    pub function_depth: usize,
    pub depth: usize,
    steps_left: usize,
}

impl Parser {
    /// `>>`, `>=` and `>>=` are split, as a `>` may close a template's arguments.
    pub fn new(given: Vec<Token>) -> Self {
        let mut tokens = Vec::with_capacity(given.len() + 1);
        for token in given {
            let piece = |index: usize| Token {
                follows_blank: index == 0,
                ..token.replaced(Kind::Mark, &token.text[index..=index])
            };
            match &*token.text {
                mark if mark.starts_with('>') => tokens.extend((0..mark.len()).map(piece)),
                "=" => tokens.push(piece(0)),
                _ => tokens.push(token),
            }
        }
        let place = tokens.last().map_or(Place::default(), |last| last.place);
        tokens.push(Token {
            kind: Kind::End,
            text: "".into(),
            place,
            starts_line: true,
            follows_blank: true,
            is_painted: false,
        });
        let (anywhere, member_templates, classes, deferred, hoisted) = Default::default();
        let (scopes, steps_left) = (vec![Names::new()], 50 * tokens.len());
        Self {
            tokens,
            at: 0,
            scopes,
            anywhere,
            member_templates,
            classes,
            deferred,
            hoisted,
            is_templated: false,
            is_in_arguments: false,
            class_scope: 0,
            function_depth: 0,
            depth: 0,
            steps_left,
        }
    }

    pub fn ahead(&self, count: usize) -> &Token {
        &self.tokens[(self.at + count).min(self.tokens.len() - 1)]
    }

    pub fn next(&self) -> &Token {
        self.ahead(0)
    }

    pub fn place(&self) -> Place {
        self.next().place
    }

    pub fn is(&self, text: &str) -> bool {
        self.next().is(text)
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.contains(&&*self.next().text)
    }

    pub fn is_word_ahead(&self, count: usize) -> bool {
        self.ahead(count).kind == Kind::Word
            && KEYWORDS.binary_search(&&*self.ahead(count).text).is_err()
    }

    pub fn take(&mut self) -> Word {
        let text = self.next().text.clone();
        self.at = (self.at + 1).min(self.tokens.len() - 1);
        text
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let is_there = self.is(text);
        self.at += usize::from(is_there);
        is_there
    }

    pub fn unsupported(&self, what: &str) -> Box<Fault> {
        let mut fault = fault!(self.place(), "{what} is not supported");
        fault.is_fatal = true;
        fault
    }

    pub fn expected(&self, wanted: &str) -> Box<Fault> {
        let Token { kind, text, place, starts_line, .. } = self.next();
        if let Some((_, what)) = REFUSED.iter().find(|(word, _)| *word == &**text) {
            return self.unsupported(what);
        }
        let found = match kind {
            Kind::End => "the end of the file".into(),
            Kind::Stray if text.starts_with("/*") => "a comment with no end".into(),
            Kind::Stray if text.starts_with(['"', '\'']) => "a quote that is not closed".into(),
            _ => format!("`{}`", text.chars().take(40).collect::<String>()),
        };
        // A missing semicolon belongs to the line that lacks it.
        let before =
            self.tokens.get(self.at.wrapping_sub(1)).filter(|_| wanted == "`;`" && *starts_line);
        fault!(
            before.map_or(*place, |before| before.place),
            "syntax error: expected {wanted}, but found {found}"
        )
    }

    pub fn expect(&mut self, mark: &str) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected(&format!("`{mark}`"))) }
    }

    pub fn word(&mut self) -> Result<Word> {
        if self.is_word_ahead(0) { Ok(self.take()) } else { Err(self.expected("a name")) }
    }

    /// Steps over a bracket and all that it holds.
    pub fn skip_brackets(&mut self) -> Result<()> {
        let (start, mut depth) = (self.next().clone(), 0);
        loop {
            require!(
                self.next().kind != Kind::End,
                start.place,
                "syntax error: this `{}` is never closed",
                start.text
            );
            depth +=
                i32::from(self.is_any(&["(", "[", "{"])) - i32::from(self.is_any(&[")", "]", "}"]));
            self.at += 1;
            if depth <= 0 {
                return Ok(());
            }
        }
    }

    /// The items up to a closing bracket, whose opening one has been read.
    pub fn list<T>(&mut self, close: &str, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let outer = std::mem::replace(&mut self.is_in_arguments, close == ">");
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.is(close) && !self.eat(",") {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
            if close != "}" && self.tokens[self.at - 1].is(",") && self.is(close) {
                return Err(self.expected("another item"));
            }
        }
        self.is_in_arguments = outer;
        Ok(items)
    }

    /// Counts one more level of nesting. The caller puts `depth` back.
    pub fn deepen(&mut self) -> Result<()> {
        self.depth += 1;
        self.steps_left = self.steps_left.saturating_sub(1);
        if self.depth > limits::NESTING || self.steps_left == 0 {
            return Err(Fault::limit(self.place(), "the code is nested", limits::NESTING));
        }
        Ok(())
    }

    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.depth;
        let result = self.deepen().and_then(|()| read(self));
        self.depth = depth;
        result
    }

    pub fn scoped<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.scopes.push(Names::new());
        let result = self.nested(read);
        self.scopes.pop();
        result
    }

    /// Reads something one way, or goes back so that it can be read another.
    pub fn attempt<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let before = (self.at, self.is_in_arguments, self.hoisted.len());
        match self.nested(read) {
            Ok(Some(found)) => Ok(Some(found)),
            Err(fault) if fault.is_fatal => Err(fault),
            _ => {
                (self.at, self.is_in_arguments) = (before.0, before.1);
                self.hoisted.truncate(before.2);
                Ok(None)
            }
        }
    }

    /// Notes a name that a declaration brings in. A template's goes outside its parameters' scope.
    pub fn declare(&mut self, word: &Word, mut role: Role) {
        role.is_template = std::mem::take(&mut self.is_templated);
        if role.is_template && !self.classes.is_empty() {
            self.member_templates.insert(word.clone());
        }
        if self.function_depth == 0 {
            self.anywhere.entry(word.clone()).or_default().add(role);
        }
        let scope = self.scopes.len().saturating_sub(1 + usize::from(role.is_template));
        let own = self.scopes[scope].entry(word.clone()).or_default();
        // Overloads add up, but a variable hides a type.
        *own = Role {
            is_template: role.is_template || own.is_template && own.is_value == role.is_value,
            ..role
        };
    }

    /// Notes a parameter's name, which nothing outside can see.
    pub fn declare_local(&mut self, word: &Word, role: Role) {
        self.scopes.last_mut().map(|names| names.insert(word.clone(), role));
    }

    pub fn role(&self, word: &str, is_qualified: bool) -> Role {
        let near =
            self.scopes.iter().rev().find_map(|names| names.get(word)).filter(|_| !is_qualified);
        near.or_else(|| self.anywhere.get(word)).copied().unwrap_or_default()
    }
}
