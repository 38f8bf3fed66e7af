//! Recursive descent over the text. After a fault in a node, it goes on with the next one.

use super::literal::{element, is_type_name, read_elements, read_type, skip_foreign_type};
use super::parsed::{NodePlaces, Parsed, Places};
use super::tokens::{Cursor, Kind};
use crate::Files;
use crate::tensor::External;
use tilescope_core::diagnostic::{Diagnostic, Result, Span};
use tilescope_core::graph::Fact;
use tilescope_core::graph::model::{
    Attribute, AttributeValue, Constant, Declaration, Function, Graph, Model, Node,
};
use tilescope_core::limits::NESTING;
use tilescope_core::numeric::{Array, DType, TensorType, Weight};
use tilescope_core::{ensure, error};

const MOST_ERRORS: usize = 50;

#[derive(Default)]
struct Header {
    domain: String,
    overload: String,
    opsets: Vec<(String, u32)>,
    opsets_span: Option<Span>,
}

#[derive(Default)]
struct Declarations {
    declared: Vec<Declaration>,
    constants: Vec<Constant>,
    /// Weights of types that no tile holds, each with its refusal. They matter only if they are read.
    foreign: Vec<(String, Diagnostic)>,
    /// Of each entry, and of the whole list.
    spans: Vec<Span>,
    span: Span,
}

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
        crate::impostor::refuse_impostor(self.text.as_bytes())?;
        let header = self.header()?;
        model.opsets = header.opsets;
        places.opsets = header.opsets_span;
        self.graph(&mut model.graph, places)?;
        while self.cursor.next.kind != Kind::End {
            if !self.cursor.at("<") {
                let hint = "after the graph come only functions, each with a header such as <domain: \"local\">";
                return Err(self.cursor.expected("the end of the text").with_hint(hint));
            }
            model.functions.push(self.function()?);
        }
        Ok(())
    }

    /// What stands between `<` and `>` before the graph, or before a function.
    fn header(&mut self) -> Result<Header> {
        let mut header = Header::default();
        if !self.cursor.at("<") {
            return Ok(header);
        }
        self.cursor.list("<", ">", |cursor| {
            let key_span = cursor.next.span;
            let key = cursor.name("a key such as `opset_import`")?;
            cursor.expect(":")?;
            let start = cursor.start();
            match key.as_str() {
                "opset_import" => {
                    header.opsets = cursor.list("[", "]", |cursor| {
                        let domain = cursor.name("a domain in quotes")?;
                        cursor.expect(":")?;
                        Ok((domain, cursor.integer()?.clamp(0, u32::MAX.into()) as u32))
                    })?;
                    header.opsets_span = Some(cursor.since(start));
                }
                "domain" => header.domain = cursor.name("a string")?,
                "overload" => header.overload = cursor.name("a string")?,
                "ir_version" | "model_version" => drop(cursor.integer()?),
                "producer_name" | "producer_version" | "doc_string" => {
                    drop(cursor.name("a string")?)
                }
                "metadata_props" => drop(cursor.entries()?),
                _ => return Err(error!("the header has no key `{key}`").at(key_span)),
            }
            Ok(())
        })?;
        Ok(header)
    }

    fn function(&mut self) -> Result<Function> {
        let Header { domain, overload, opsets, .. } = self.header()?;
        let mut function = Function { domain, overload, opsets, ..Function::default() };
        function.body.name = self.cursor.name("the function's name")?;
        let has_attributes = self.cursor.eat("<");
        while has_attributes
            && self
                .cursor
                .continues(">", function.parameters.len() + function.defaults.len() == 0)?
        {
            match self.cursor.second().text {
                ":" | "=" => function.defaults.push(self.attribute()?),
                _ => function.parameters.push(self.cursor.name("the name of an attribute")?),
            }
        }
        self.signature_and_body(&mut function.body, &mut Places::default())?;
        Ok(function)
    }

    fn graph(&mut self, graph: &mut Graph, places: &mut Places) -> Result<()> {
        ensure!(self.depth <= NESTING, "graphs are nested past the limit of {NESTING}");
        if !self.cursor.at("(") {
            graph.name = self.cursor.name("the graph's name")?;
        }
        self.signature_and_body(graph, places)
    }

    fn signature_and_body(&mut self, graph: &mut Graph, places: &mut Places) -> Result<()> {
        let inputs = self.declarations(["(", ")"])?;
        graph.inputs = inputs.declared;
        graph.constants = inputs.constants;
        places.inputs = inputs.span;
        self.cursor.expect("=>")?;
        let outputs = self.declarations(["(", ")"])?;
        graph.outputs = outputs.declared;
        places.outputs = outputs.span;
        let mut foreign = [inputs.foreign, outputs.foreign].concat();
        if self.cursor.at("<") {
            let entries = self.declarations(["<", ">"])?;
            graph.constants.extend(entries.constants);
            places.constants = Some(entries.span);
            places.entries = entries.spans;
            foreign.extend(entries.foreign);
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
        let reads = if foreign.is_empty() { Default::default() } else { graph.reads() };
        let read = foreign.into_iter().find(|(name, _)| reads.contains(name.as_str()));
        read.map_or(Ok(()), |(name, fault)| Err(fault.about(format!("`{name}`"))))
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
    fn declarations(&mut self, [open, close]: [&str; 2]) -> Result<Declarations> {
        let list_start = self.cursor.start();
        let mut list = Declarations::default();
        self.cursor.expect(open)?;
        while self.cursor.continues(close, list.spans.is_empty())? {
            let start = self.cursor.start();
            if let Some(fault) = skip_foreign_type(&mut self.cursor) {
                let name = self.cursor.name("a name")?;
                if self.cursor.eat("=") {
                    self.cursor.skip_brackets();
                    list.foreign.push((name, fault));
                } else if open == "(" {
                    return Err(fault);
                }
            } else {
                self.declaration(&mut list)?;
            }
            list.spans.push(self.cursor.since(start));
        }
        Ok(Declarations { span: self.cursor.since(list_start), ..list })
    }

    fn declaration(&mut self, list: &mut Declarations) -> Result<()> {
        let start = self.cursor.start();
        let second = self.cursor.second();
        let has_type = self.cursor.next.kind == Kind::Word
            && (second.text == "[" || matches!(second.kind, Kind::Word | Kind::Text));
        let fact = if has_type { read_type(&mut self.cursor)? } else { Fact::default() };
        let name = self.cursor.name("a name")?;
        if self.cursor.eat("=") {
            let values =
                self.tensor(&fact, start).map_err(|fault| fault.about(format!("`{name}`")))?;
            let span = Some(self.cursor.since(start));
            list.constants.push(Constant { name: name.clone(), values, span });
        }
        list.declared.push(Declaration { name, fact, span: Some(self.cursor.since(start)) });
        Ok(())
    }

    fn tensor(&mut self, fact: &Fact, start: usize) -> Result<Weight> {
        let mut read = || {
            fact.check()?;
            let ty = fact.concrete().ok_or_else(|| {
                error!("a tensor with values needs a type and a size for each axis, but has {fact}")
            })?;
            if !self.cursor.at("[") {
                return read_elements(&mut self.cursor, ty, &mut self.diagnostics)
                    .map(Weight::from);
            }
            let external = External::from_entries(
                self.cursor.entries()?.iter().map(|(key, value)| (key.as_str(), value.as_str())),
            )?;
            match self.files {
                Some(files) => external.load(ty, files),
                None => Ok(Array::from_numbers(TensorType::new(ty.dtype, [0]), [0.0; 0]).into()),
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
        node.op_type = path.pop().unwrap_or_default();
        node.domain = path.join(".");
        if self.cursor.eat(":") {
            node.overload = self.cursor.name("the name of an overload")?;
        }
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
            node.attributes.push(self.attribute()?);
        }
        places.attributes = Some(self.cursor.since(list_start));
        Ok(())
    }

    fn attribute(&mut self) -> Result<Attribute> {
        let start = self.cursor.start();
        let name = self.cursor.name("the name of an attribute")?;
        let kind = if self.cursor.eat(":") {
            self.cursor.name("the kind of the attribute")?
        } else {
            String::new()
        };
        self.cursor.expect("=")?;
        let value = match self.cursor.eat("@") {
            true => AttributeValue::Reference {
                name: self.cursor.name("the name of an attribute")?,
                kind,
            },
            false => self.attribute_value(&kind)?,
        };
        Ok(Attribute { name, value, span: Some(self.cursor.since(start)) })
    }

    fn attribute_value(&mut self, kind: &str) -> Result<AttributeValue> {
        let (next, second) = (self.cursor.next, self.cursor.second());
        let is_whole = |text: &str| {
            !kind.starts_with("float")
                && text.trim_start_matches(['-', '+']).bytes().all(|b| b.is_ascii_digit())
        };
        let float = |cursor: &mut Cursor| Ok(element(&cursor.number()?, DType::F32)?.real() as f32);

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
                AttributeValue::Tensor(self.tensor(&fact, next.span.start)?.read()?)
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
