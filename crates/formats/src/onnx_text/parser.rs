//! Recursive descent over the text. After a fault in a node, it goes on with the next one.

use super::literal::{is_type_name, read_elements, read_type};
use super::tokens::{Cursor, Kind};
use super::{NodePlaces, Parsed, Places};
use crate::Files;
use crate::tensor::External;
use tilescope_core::diagnostic::{Diagnostic, Result, Span};
use tilescope_core::graph::Fact;
use tilescope_core::graph::model::{
    Attribute, AttributeValue, Constant, Declaration, Graph, Model, Node,
};
use tilescope_core::numeric::{Array, TensorType};
use tilescope_core::{ensure, error};

const DEEPEST_NESTING: usize = 32;
const MOST_ERRORS: usize = 50;

pub struct Parser<'a> {
    cursor: Cursor<'a>,
    text: &'a str,
    files: Option<&'a dyn Files>,
    diagnostics: Vec<Diagnostic>,
    depth: usize,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, files: Option<&'a dyn Files>) -> Self {
        Self { cursor: Cursor::new(text), text, files, diagnostics: Vec::new(), depth: 0 }
    }

    pub fn parse(mut self) -> Parsed {
        let (mut model, mut places) = Default::default();
        let outcome = self.model(&mut model, &mut places);
        self.diagnostics.extend(outcome.err().map(|fault| fault.at(self.cursor.next.span)));
        Parsed { model, diagnostics: self.diagnostics, places }
    }

    fn model(&mut self, model: &mut Model, places: &mut Places) -> Result<()> {
        crate::refuse_impostor(self.text.as_bytes())?;
        if self.cursor.at("<") {
            self.cursor.list("<", ">", |cursor| {
                let key = cursor.name("a key such as `opset_import`")?;
                cursor.expect(":")?;
                let start = cursor.start();
                match key.as_str() {
                    "opset_import" => {
                        model.opsets = cursor.list("[", "]", |cursor| {
                            let domain = cursor.name("a domain in quotes")?;
                            cursor.expect(":")?;
                            Ok((domain, cursor.integer()?.clamp(0, u32::MAX.into()) as u32))
                        })?;
                        places.opsets = Some(cursor.since(start));
                    }
                    "ir_version" | "model_version" => drop(cursor.integer()?),
                    "producer_name" | "producer_version" | "domain" | "doc_string" => {
                        drop(cursor.name("a string")?)
                    }
                    "metadata_props" => drop(cursor.entries()?),
                    _ => {
                        return Err(
                            error!("the header has no key `{key}`").at(cursor.since(start - 1))
                        );
                    }
                }
                Ok(())
            })?;
        }
        self.graph(&mut model.graph, places)?;
        if self.cursor.next.kind != Kind::End {
            return Err(self
                .cursor
                .expected("the end of the text")
                .with_hint("functions defined in a model are not supported"));
        }
        Ok(())
    }

    fn graph(&mut self, graph: &mut Graph, places: &mut Places) -> Result<()> {
        ensure!(
            self.depth < DEEPEST_NESTING,
            "graphs are nested past the limit of {DEEPEST_NESTING}"
        );
        graph.name = if self.cursor.at("(") {
            String::new()
        } else {
            self.cursor.name("the graph's name")?
        };
        places.inputs = self.declarations(["(", ")"], &mut graph.inputs, &mut graph.constants)?;
        self.cursor.expect("=>")?;
        places.outputs = self.declarations(["(", ")"], &mut graph.outputs, &mut Vec::new())?;
        if self.cursor.at("<") {
            let mut entries = Vec::new();
            places.constants =
                Some(self.declarations(["<", ">"], &mut entries, &mut graph.constants)?);
            places.entries = entries.iter().filter_map(|entry| entry.span).collect();
        }

        let start = self.cursor.start();
        self.cursor.expect("{")?;
        while !self.cursor.eat("}") {
            let before = self.cursor.clone();
            match self.node() {
                Ok((node, node_places)) => {
                    graph.nodes.push(node);
                    places.nodes.push(node_places);
                }
                Err(fault)
                    if self.depth > 0
                        || self.cursor.next.kind == Kind::End
                        || self.diagnostics.len() >= MOST_ERRORS =>
                {
                    return Err(fault);
                }
                Err(fault) => {
                    self.diagnostics.push(fault.at(self.cursor.next.span));
                    self.skip_node(before);
                }
            }
        }
        places.body = self.cursor.since(start);
        Ok(())
    }

    /// Goes to the next line that starts a node, or to the end of the body.
    fn skip_node(&mut self, start: Cursor<'a>) {
        let (fault, mut depth) = (self.cursor.end, 0);
        self.cursor = start;
        loop {
            depth += match self.cursor.take().text {
                "{" => 1,
                "}" => -1,
                _ => 0,
            };
            let starts_node = self.cursor.begins_line()
                && self.cursor.at_name()
                && matches!(self.cursor.second().text, "=" | ",");
            let may_resume =
                depth <= 0 && self.cursor.end >= fault && (starts_node || self.cursor.at("}"));
            if may_resume || self.cursor.next.kind == Kind::End {
                return;
            }
        }
    }

    /// A list of typed names, any of which may have a value.
    fn declarations(
        &mut self,
        [open, close]: [&str; 2],
        declared: &mut Vec<Declaration>,
        constants: &mut Vec<Constant>,
    ) -> Result<Span> {
        let list_start = self.cursor.start();
        self.cursor.expect(open)?;
        while self.cursor.continues(close, declared.is_empty())? {
            let (start, second) = (self.cursor.start(), self.cursor.second());
            let has_type = self.cursor.next.kind == Kind::Word
                && (second.text == "[" || matches!(second.kind, Kind::Word | Kind::Text));
            let fact = if has_type { read_type(&mut self.cursor)? } else { Fact::default() };
            let name = self.cursor.name("a name")?;
            if self.cursor.eat("=") {
                let values =
                    self.tensor(&fact, start).map_err(|fault| fault.about(format!("`{name}`")))?;
                constants.push(Constant {
                    name: name.clone(),
                    values,
                    span: Some(self.cursor.since(start)),
                });
            }
            declared.push(Declaration { name, fact, span: Some(self.cursor.since(start)) });
        }
        Ok(self.cursor.since(list_start))
    }

    fn tensor(&mut self, fact: &Fact, start: usize) -> Result<Array> {
        let mut read = || {
            fact.check()?;
            let ty = fact.concrete().ok_or_else(|| {
                error!("a tensor with values needs a type and a size for each axis, but has {fact}")
            })?;
            if !self.cursor.at("[") {
                return read_elements(&mut self.cursor, ty, &mut self.diagnostics);
            }
            let external = External::from_entries(
                self.cursor.entries()?.iter().map(|(key, value)| (key.as_str(), value.as_str())),
            )?;
            match self.files {
                Some(files) => external.load(ty, files),
                None => Ok(Array::from_numbers(TensorType::new(ty.dtype, [0]), [0.0; 0])),
            }
        };
        read().map_err(|fault| fault.at(self.cursor.since(start)))
    }

    /// Names between commas. A name may be left out, to skip an optional input or output.
    fn names(&mut self) -> Vec<(String, Span)> {
        let mut names = Vec::new();
        while self.cursor.at_name() || self.cursor.at(",") {
            let start = self.cursor.start();
            names.push((self.cursor.name("").unwrap_or_default(), self.cursor.since(start)));
            if !self.cursor.eat(",") {
                break;
            }
        }
        names
    }

    fn node(&mut self) -> Result<(Node, NodePlaces)> {
        let (start, mut node, mut places) =
            (self.cursor.start(), Node::default(), NodePlaces::default());
        if self.cursor.eat("[") {
            node.name = self.cursor.name("").unwrap_or_default();
            self.cursor.expect("]")?;
        }
        node.outputs = self.names().into_iter().map(|(name, _)| name).collect();
        if !self.cursor.eat("=") {
            return Err(self.cursor.expected(if node.outputs.is_empty() {
                "a node or `}`"
            } else {
                "`=`"
            }));
        }
        let mut path = vec![self.cursor.name("the type of an op")?];
        while self.cursor.eat(".") {
            path.push(self.cursor.name("the type of an op")?);
        }
        (node.op_type, node.domain) = (path.pop().unwrap_or_default(), path.join("."));
        self.attributes(&mut node, &mut places)?;
        let inputs_start = self.cursor.start();
        self.cursor.expect("(")?;
        (node.inputs, places.input_names) = self.names().into_iter().unzip();
        if !self.cursor.eat(")") {
            return Err(self.cursor.expected("the name of an input, `,` or `)`"));
        }
        places.inputs = self.cursor.since(inputs_start);
        self.attributes(&mut node, &mut places)?;
        node.span = Some(self.cursor.since(start));
        Ok((node, places))
    }

    fn attributes(&mut self, node: &mut Node, places: &mut NodePlaces) -> Result<()> {
        let list_start = self.cursor.start();
        if places.attributes.is_some() || !self.cursor.eat("<") {
            return Ok(());
        }
        while self.cursor.continues(">", node.attributes.is_empty())? {
            let (start, name) =
                (self.cursor.start(), self.cursor.name("the name of an attribute")?);
            let kind = if self.cursor.eat(":") {
                self.cursor.name("the kind of the attribute")?
            } else {
                String::new()
            };
            self.cursor.expect("=")?;
            let value = self.attribute_value(&kind)?;
            node.attributes.push(Attribute { name, value, span: Some(self.cursor.since(start)) });
        }
        places.attributes = Some(self.cursor.since(list_start));
        Ok(())
    }

    fn attribute_value(&mut self, kind: &str) -> Result<AttributeValue> {
        let (next, second) = (self.cursor.next, self.cursor.second());
        let is_whole = |text: &str| {
            !kind.starts_with("float")
                && text.trim_start_matches(['-', '+']).bytes().all(|b| b.is_ascii_digit())
        };
        let float = |cursor: &mut Cursor| {
            cursor.number().map(|token| token.text.parse().unwrap_or(f32::NAN))
        };
        Ok(match next.kind {
            _ if second.text == "(" && next.text != "[" || next.text == "(" => {
                let mut graph = Graph::default();
                self.depth += 1;
                let outcome = self.graph(&mut graph, &mut Places::default());
                self.depth -= 1;
                outcome.map(|()| AttributeValue::Graph(graph.into()))?
            }
            _ if next.is_number() && is_whole(next.text) => {
                AttributeValue::Int(self.cursor.integer()?)
            }
            _ if next.is_number() => AttributeValue::Float(float(&mut self.cursor)?),
            Kind::Text => AttributeValue::Text(self.cursor.take().unquoted()),
            Kind::Word if is_type_name(next.text) => {
                let fact = read_type(&mut self.cursor)?;
                let _name = self.cursor.name("");
                self.cursor.eat("=");
                AttributeValue::Tensor(self.tensor(&fact, next.span.start)?)
            }
            _ if next.text != "[" => {
                return Err(self.cursor.expected("a value").with_hint("a string needs quotes"));
            }
            _ if second.kind == Kind::Text => {
                AttributeValue::Texts(self.cursor.list("[", "]", |cursor| cursor.name("a string"))?)
            }
            _ if self
                .cursor
                .clone()
                .list("[", "]", Cursor::number)?
                .iter()
                .all(|token| is_whole(token.text)) =>
            {
                AttributeValue::Ints(self.cursor.list("[", "]", Cursor::integer)?)
            }
            _ => AttributeValue::Floats(self.cursor.list("[", "]", float)?),
        })
    }
}
