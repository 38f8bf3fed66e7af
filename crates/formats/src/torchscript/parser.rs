//! Text to syntax tree, by recursive descent over the characters.

use super::syntax::{Block, Definition, Node, Program, TENSOR_TYPES, Type, Use};
use tilescope_core::diagnostic::{Diagnostic, Result, Span};
use tilescope_core::graph::{Dim, Fact};
use tilescope_core::numeric::DType;
use tilescope_core::{ensure, error, limits};

/// Blocks in blocks, and types in types. An `elif` is one more, though a branch on a constant makes no subgraph.
const MOST_NESTED: usize = 4 * limits::NESTING;

pub struct Cursor<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    nodes: usize,
}

pub fn parse(text: &str) -> Result<Program> {
    crate::impostor::refuse_impostor(text.as_bytes())?;
    let mut cursor = Cursor::new(text);
    if !cursor.eat("graph") {
        let hint = "TorchScript text is what `print(torch.jit.script(f).inlined_graph)` gives";
        return Err(cursor.expected("`graph(`").with_hint(hint));
    }
    let block = cursor.block("return")?;
    if cursor.rest().is_empty() {
        Ok(Program(block))
    } else {
        Err(cursor.expected("the end of the text"))
    }
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0, depth: 0, nodes: 0 }
    }

    fn rest_of_line(&self) -> &'a str {
        self.text[self.at..].split(['\n', '\r']).next().unwrap_or_default()
    }

    /// What follows any blanks and comments.
    pub fn rest(&mut self) -> &'a str {
        loop {
            let rest = self.text[self.at..].trim_start_matches(|letter: char| {
                letter.is_whitespace() || "\u{feff}\u{200b}".contains(letter)
            });
            self.at = self.text.len() - rest.len();
            if !rest.starts_with('#') {
                return rest;
            }
            self.at += self.rest_of_line().len();
        }
    }

    fn start(&mut self) -> usize {
        self.text.len() - self.rest().len()
    }

    pub fn eat(&mut self, mark: &str) -> bool {
        let is_there = self.rest().starts_with(mark);
        self.at += if is_there { mark.len() } else { 0 };
        is_there
    }

    fn expected(&mut self, wanted: &str) -> Diagnostic {
        let found: String =
            self.rest().chars().take_while(|letter| !letter.is_whitespace()).take(40).collect();
        match found.len() {
            0 => error!("expected {wanted}, but the text ends")
                .at(Span::from(self.text.trim_end().len()..self.text.trim_end().len())),
            len => error!("expected {wanted}, but found `{found}`")
                .at(Span::from(self.at..self.at + len)),
        }
    }

    fn expect(&mut self, mark: &str) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected(&format!("`{mark}`"))) }
    }

    fn word(&mut self, wanted: &str) -> Result<&'a str> {
        let word = self
            .rest()
            .split(|letter: char| !letter.is_alphanumeric() && !"_.".contains(letter))
            .next()
            .unwrap_or_default();
        if word.is_empty() {
            return Err(self.expected(wanted));
        }
        self.at += word.len();
        Ok(word)
    }

    /// The text up to a comma or closing bracket that is not within brackets or a string.
    pub fn item(&mut self) -> &'a str {
        let rest = self.rest();
        let mut depth = 0_usize;
        let mut is_quoted = false;
        let mut is_escaped = false;
        let end = rest.find(|letter| {
            match letter {
                _ if is_escaped => is_escaped = false,
                '\\' if is_quoted => is_escaped = true,
                '"' => is_quoted = !is_quoted,
                _ if is_quoted => {}
                '(' | '[' | '{' => depth += 1,
                ',' | ')' | ']' | '}' if depth == 0 => return true,
                ')' | ']' | '}' => depth -= 1,
                _ => {}
            }
            false
        });
        self.at += end.unwrap_or(rest.len());
        rest[..end.unwrap_or(rest.len())].trim_end()
    }

    pub fn list<T>(
        &mut self,
        [open, close]: [&str; 2],
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect(open)?;
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && !self.rest().starts_with(close) {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    fn deeper(&mut self) -> Result<()> {
        let is_too_deep = self.depth > MOST_NESTED;
        self.depth += 1;
        match is_too_deep {
            true => Err(error!("the text is nested past the limit of {MOST_NESTED}")
                .at(Span::from(self.at..self.at))),
            false => Ok(()),
        }
    }

    fn id(&mut self) -> Result<Use> {
        let start = self.start();
        if !self.eat("%") {
            return Err(self.expected("a value such as `%x`"));
        }
        let id = format!("%{}", self.word("a name after `%`")?);
        Ok(Use { id, span: (start..self.at).into() })
    }

    fn ty(&mut self) -> Result<Type> {
        let depth = self.depth;
        self.deeper()?;
        let mut ty = if self.rest().starts_with('(') {
            Type::Tuple(self.list(["(", ")"], Self::ty)?)
        } else {
            self.named_type()?
        };
        loop {
            ty = match () {
                _ if self.eat("[]") => Type::List(ty.into()),
                _ if self.eat("?") => Type::Optional(ty.into()),
                _ => break,
            };
            self.deeper()?;
        }
        self.depth = depth;
        Ok(ty)
    }

    fn named_type(&mut self) -> Result<Type> {
        let name = self.word("a type")?;
        let has_details = self.text[self.at..].starts_with('(');
        if name == "NamedTuple" && has_details {
            let field = |cursor: &mut Self| {
                cursor
                    .word("a field's name")
                    .and_then(|_| cursor.expect(":"))
                    .and_then(|()| cursor.ty())
            };
            return Ok(Type::Tuple(self.list(["(", ")"], field)?));
        }
        let details =
            has_details.then(|| self.list(["(", ")"], |cursor| Ok(cursor.item()))).transpose()?;
        // Old versions write each size with its stride, as `2:3`.
        let size = |size: &&str| {
            size.split(':')
                .next()
                .and_then(|size| size.parse().ok())
                .map_or(Dim::Unknown, Dim::Known)
        };
        let shape = details
            .map(|details| details.iter().filter(|item| !item.contains('=')).map(size).collect());
        Ok(match (name, TENSOR_TYPES.iter().find(|kind| kind.name == name)) {
            (_, Some(kind)) => Type::Tensor(Fact { dtype: Some(kind.dtype), shape }),
            ("Tensor", _) => Type::Tensor(Fact::default()),
            ("int", _) => Type::Scalar(DType::I64),
            ("float", _) => Type::Scalar(DType::F64),
            ("bool", _) => Type::Scalar(DType::Bool),
            _ => Type::Other(name.into()),
        })
    }

    fn definition(&mut self) -> Result<Definition> {
        let Use { id, span } = self.id()?;
        self.expect(":")?;
        let start = self.start();
        let blocks = std::mem::take(&mut self.depth);
        let ty = self.ty()?;
        self.depth = blocks;
        let end = start
            + self.text[start..self.at].split('#').next().unwrap_or_default().trim_end().len();
        Ok(Definition { id, ty, span: (span.start..end).into(), type_span: (start..end).into() })
    }

    fn block(&mut self, ending: &str) -> Result<Block> {
        self.deeper()?;
        let parameters = self.list(["(", ")"], Self::definition)?;
        self.expect(":")?;
        let mut nodes = Vec::new();
        while !self.eat(ending) {
            if !self.rest().starts_with(['%', '=']) {
                return Err(self.expected(&format!("a node or `{ending} (`")));
            }
            nodes.push(self.node()?);
        }
        self.depth -= 1;
        let writes =
            nodes.iter().any(|node| node.writes() || node.blocks.iter().any(|block| block.writes));
        Ok(Block { parameters, nodes, results: self.list(["(", ")"], Self::id)?, writes })
    }

    fn node(&mut self) -> Result<Node> {
        self.nodes += 1;
        ensure!(
            self.nodes <= limits::NODES,
            "the text is past the limit of {} nodes",
            limits::NODES
        );
        let start = self.start();
        let results = self.list(["", "="], Self::definition)?;
        let op = if self.eat("^") {
            format!("python::{}", self.word("a function's name")?)
        } else {
            let namespace = self.word("an op such as `aten::add`")?;
            self.expect("::")?;
            format!("{namespace}::{}", self.word("an op's name")?)
        };
        let attribute = |cursor: &mut Self| {
            let name = cursor.word("an attribute's name")?;
            cursor.expect("=").map(|()| (name.into(), cursor.item().into()))
        };
        let attributes = if self.rest().starts_with('[') {
            self.list(["[", "]"], attribute)?
        } else {
            Vec::new()
        };
        if op.starts_with("python::") {
            self.list(["(", ")"], |cursor| Ok(cursor.item()))?;
        }
        let arguments = self.list(["(", ")"], Self::id)?;
        let span = (start..self.at).into();
        let trailer = self.rest_of_line();
        let comment = trailer
            .split_once('#')
            .filter(|(before, _)| before.trim().is_empty() || before.starts_with(", scope:"));
        let source = comment
            .map(|(_, source)| source.trim())
            .filter(|source| source.ends_with(|last: char| last.is_ascii_digit()));
        if trailer.starts_with(", scope:") {
            self.at += trailer.len();
        }
        let mut blocks = Vec::new();
        while self.rest().starts_with("block") {
            self.word("a block")?;
            blocks.push(self.block("->")?);
        }
        Ok(Node {
            results,
            op,
            attributes,
            arguments,
            blocks,
            span,
            source: source.map(Into::into),
        })
    }
}
