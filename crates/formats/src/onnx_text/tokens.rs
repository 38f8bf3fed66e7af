//! The tokens of the text, and a cursor over them.

use logos::Logos;
use tilescope_core::diagnostic::{Diagnostic, Result, Span};
use tilescope_core::error;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[\s\u{feff}\u{200b}]+")]
#[logos(skip(r"#[^\r\n]*", allow_greedy = true))]
pub enum Kind {
    #[regex(r"[A-Za-z_][A-Za-z0-9_]*")]
    Word,
    #[regex(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")]
    #[regex(r"-([iI][nN][fF](inity)?|[nN][aA][nN])")]
    Number,
    #[regex(r#""([^"\\]|\\[\s\S])*""#)]
    Text,
    #[regex(r"=>|[<>(){}\[\],:=.?@]")]
    Mark,
    Stray,
    End,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub span: Span,
}

impl Token<'_> {
    /// A word as it is, or a string without its quotes and escapes.
    pub fn unquoted(&self) -> String {
        if self.kind != Kind::Text {
            return self.text.into();
        }
        let mut letters = self.text[1..self.text.len() - 1].chars();
        std::iter::from_fn(|| {
            letters
                .next()
                .and_then(|letter| if letter == '\\' { letters.next() } else { Some(letter) })
        })
        .collect()
    }

    pub fn is_number(&self) -> bool {
        self.kind == Kind::Number
            || ["inf", "infinity", "nan"].iter().any(|word| self.text.eq_ignore_ascii_case(word))
    }
}

#[derive(Clone)]
pub struct Cursor<'a> {
    lexer: logos::Lexer<'a, Kind>,
    pub next: Token<'a>,
    /// Where the last token ended.
    pub end: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut cursor = Self {
            lexer: Kind::lexer(text),
            next: Token { kind: Kind::End, text: "", span: Span::default() },
            end: 0,
        };
        cursor.take();
        cursor
    }

    pub fn take(&mut self) -> Token<'a> {
        let taken = self.next;
        self.end = taken.span.end;
        self.next = match self.lexer.next() {
            Some(kind) => Token {
                kind: kind.unwrap_or(Kind::Stray),
                text: self.lexer.slice(),
                span: self.lexer.span().into(),
            },
            None => Token { kind: Kind::End, text: "", span: (self.end..self.end).into() },
        };
        taken
    }

    /// Takes a token, and keeps `open` the list of brackets that the cursor is within, outermost first.
    pub fn take_within(&mut self, open: &mut Vec<&'a str>) -> Token<'a> {
        let token = self.take();
        match token.text {
            "(" | "[" | "{" | "<" => open.push(token.text),
            ")" | "]" | "}" | ">" => _ = open.pop(),
            _ => {}
        }
        token
    }

    pub fn second(&self) -> Token<'a> {
        let mut ahead = self.clone();
        ahead.take();
        ahead.next
    }

    pub fn start(&self) -> usize {
        self.next.span.start
    }

    pub fn since(&self, start: usize) -> Span {
        (start..self.end.max(start)).into()
    }

    pub fn begins_line(&self) -> bool {
        self.lexer.source()[self.end..self.start()].contains(['\n', '\r'])
    }

    pub fn at(&self, mark: &str) -> bool {
        self.next.text == mark
    }

    pub fn at_name(&self) -> bool {
        matches!(self.next.kind, Kind::Word | Kind::Text)
    }

    pub fn eat(&mut self, mark: &str) -> bool {
        self.at(mark).then(|| self.take()).is_some()
    }

    pub fn expected(&self, wanted: &str) -> Diagnostic {
        let Token { kind, text, span } = self.next;
        let found = match kind {
            Kind::End => "the end of the text".into(),
            Kind::Stray if text.starts_with('"') => "a string with no closing quote".into(),
            Kind::Stray if text.starts_with(['“', '”', '\'']) => {
                format!("`{text}`, where a plain `\"` would do")
            }
            _ => format!("`{}`", text.chars().take(40).collect::<String>()),
        };
        error!("expected {wanted}, but found {found}").at(span)
    }

    pub fn expect(&mut self, mark: &str) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected(&format!("`{mark}`"))) }
    }

    pub fn name(&mut self, wanted: &str) -> Result<String> {
        if self.at_name() { Ok(self.take().unquoted()) } else { Err(self.expected(wanted)) }
    }

    pub fn number(&mut self) -> Result<Token<'a>> {
        if self.next.is_number() { Ok(self.take()) } else { Err(self.expected("a number")) }
    }

    pub fn integer(&mut self) -> Result<i64> {
        let value = self.next.text.parse().map_err(|_| self.expected("a 64-bit integer"))?;
        self.take();
        Ok(value)
    }

    /// Says whether a list has another item, and steps over the comma or the closing bracket.
    pub fn continues(&mut self, close: &str, is_first: bool) -> Result<bool> {
        if !is_first && !self.at(close) && !self.eat(",") {
            return Err(self.expected(&format!("`,` or `{close}`")));
        }
        Ok(!self.eat(close))
    }

    pub fn list<T>(
        &mut self,
        open: &str,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect(open)?;
        let mut items = Vec::new();
        while self.continues(close, items.is_empty())? {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Steps over a bracket and all that it holds, if one is next.
    pub fn skip_brackets(&mut self) {
        let mut depth = 0;
        while self.next.kind != Kind::End
            && (depth > 0 || ["(", "[", "{"].contains(&self.next.text))
        {
            depth += match self.take().text {
                "(" | "[" | "{" => 1,
                ")" | "]" | "}" => -1,
                _ => 0,
            };
            if depth == 0 {
                return;
            }
        }
    }

    /// `["key": "value", ...]`
    pub fn entries(&mut self) -> Result<Vec<(String, String)>> {
        self.list("[", "]", |cursor| {
            Ok((cursor.name("a key")?, cursor.expect(":").and_then(|()| cursor.name("a string"))?))
        })
    }
}
