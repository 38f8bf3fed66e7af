//! Declarations of namespaces, templates, aliases, variables and functions.

use super::cursor::{Deferred, Parser, Role};
use super::names::Context;
use super::tree::{
    Body, CONSTRUCTOR, CONVERSION, Declaration, Function, Name, Parameter, TemplateParameter, Type,
    Variable,
};
use super::types::{Declarator, Specifiers};
use crate::lex::{Kind, Word};
use crate::source::Result;
use std::cell::OnceCell;
use std::rc::Rc;

/// A type with its `auto` replaced by a template parameter.
fn with_invented(ty: &Type, name: &Name) -> Type {
    match ty {
        Type::Const(inner) => Type::Const(with_invented(inner, name).into()),
        Type::Pointer(inner) => Type::Pointer(with_invented(inner, name).into()),
        Type::Reference { to, is_rvalue } => {
            Type::Reference { to: with_invented(to, name).into(), is_rvalue: *is_rvalue }
        }
        _ => Type::Named(name.clone().into()),
    }
}

impl Parser {
    pub fn declaration(&mut self, into: &mut Vec<Declaration>) -> Result<()> {
        match &*self.next().text.clone() {
            ";" => drop(self.take()),
            "asm" | "__asm__" | "__asm" => drop(self.assembly()?),
            "_Pragma" => self.skip_attributes()?,
            "inline" if !self.ahead(1).is("namespace") => self.plain_declaration(into)?,
            "inline" | "namespace" => into.push(self.nested(Self::namespace)?),
            "extern" if self.ahead(1).kind == Kind::Text => {
                self.at += 2;
                if self.is("{") {
                    into.extend(self.nested(Self::declarations)?)
                } else {
                    self.nested(|parser| parser.declaration(into))?
                }
            }
            "extern" if self.ahead(1).is("template") => self.skip_declaration()?,
            "template" => self.scoped(|parser| parser.template(into))?,
            "using" => self.using(into)?,
            "static_assert" => {
                self.take();
                self.expect("(")?;
                let mut items = self.list(")", Self::assignment)?.into_iter();
                into.push(Declaration::StaticAssert(
                    items.next().ok_or_else(|| self.expected("a condition"))?,
                    items.next(),
                ));
                self.expect(";")?;
            }
            _ => self.plain_declaration(into)?,
        }
        Ok(())
    }

    pub fn skip_declaration(&mut self) -> Result<()> {
        while !self.eat(";") {
            self.skip_brackets()?;
        }
        Ok(())
    }

    fn declarations(&mut self) -> Result<Vec<Declaration>> {
        let mut declarations = Vec::new();
        self.expect("{")?;
        while !self.eat("}") {
            self.declaration(&mut declarations)?;
        }
        Ok(declarations)
    }

    fn namespace(&mut self) -> Result<Declaration> {
        let is_inline = self.eat("inline") | (self.ahead(1).is("{"));
        self.take();
        let word = if self.is("{") { "".into() } else { self.word()? };
        if self.eat("=") {
            let name = self.name(Context::Type)?;
            return self.expect(";").map(|()| Declaration::Using(word, name));
        }
        let declarations = if self.is("::") {
            vec![self.nested(Self::namespace)?]
        } else {
            self.scoped(Self::declarations)?
        };
        Ok(Declaration::Namespace { word, is_inline, declarations })
    }

    fn using(&mut self, into: &mut Vec<Declaration>) -> Result<()> {
        self.take();
        let is_namespace = self.eat("namespace");
        self.eat("typename");
        let name = self.name(Context::Type)?;
        self.skip_attributes()?;
        let declaration = if is_namespace {
            Declaration::UsingNamespace(name)
        } else if self.eat("=") {
            let is_templated = std::mem::take(&mut self.is_templated);
            let ty = self.type_id()?;
            self.is_templated = is_templated;
            self.declare(&name.last.word, Role::TYPE);
            into.append(&mut self.hoisted);
            Declaration::Alias(name, ty)
        } else {
            Declaration::Using(name.last.word.clone(), name)
        };
        into.push(declaration);
        self.expect(";")
    }

    fn template_parameter(&mut self) -> Result<TemplateParameter> {
        let (order, is_template) = (self.at, self.eat("template"));
        if is_template {
            self.expect("<")?;
            self.scoped(|parser| parser.list(">", Self::template_parameter))?;
        }
        let is_type = self.is_any(&["class", "typename"])
            && !["::", "<"].iter().any(|mark| self.ahead(2).is(mark));
        let (word, ty) = if is_type {
            self.take();
            (self.is_word_ahead(0).then(|| self.take()), None)
        } else {
            let (_, Declarator { name, ty, .. }) = self.single_declarator()?;
            (name.map(|name| name.last.word), Some(ty))
        };
        let word = word.unwrap_or_else(|| format!("({order})").into());
        let default = if self.eat("=") { Some(self.argument()?) } else { None };
        self.declare_local(
            &word,
            Role { is_template, ..if is_type { Role::TYPE } else { Role::VALUE } },
        );
        Ok(TemplateParameter { word, ty, default })
    }

    fn template(&mut self, into: &mut Vec<Declaration>) -> Result<()> {
        self.take();
        if !self.eat("<") {
            if self.is_any(&["class", "struct"]) {
                self.take();
                self.skip_attributes()?;
                into.push(Declaration::Instantiation(self.name(Context::Type)?));
                return self.expect(";");
            }
            // A function is instantiated when it is called.
            return self.skip_declaration();
        }
        let (parameters, mut declared) = (self.list(">", Self::template_parameter)?, Vec::new());
        self.is_templated = true;
        let outcome = self.declaration(&mut declared);
        self.is_templated = false;
        into.extend(declared.pop().map(|inner| Declaration::Template(parameters, inner.into())));
        outcome
    }

    fn single_declarator(&mut self) -> Result<(Specifiers, Declarator)> {
        let specifiers = self.specifiers()?;
        let base = specifiers.ty.clone().ok_or_else(|| self.expected("a type"))?;
        self.declarator_or_bindings(base, &specifiers).map(|declarator| (specifiers, declarator))
    }

    /// It stops before the names of a structured binding.
    fn declarator_or_bindings(
        &mut self,
        base: Type,
        specifiers: &Specifiers,
    ) -> Result<Declarator> {
        let (start, ty) = (self.at, self.pointers(base.clone())?);
        if base.has_auto() && self.is("[") && !self.is_at_attribute() {
            return Ok(Declarator { name: None, ty, attributes: Default::default() });
        }
        self.at = start;
        self.declarator(base, specifiers.attributes.clone())
    }

    /// The variable of a range-for or a condition, without its initialiser.
    pub fn loop_variable(&mut self) -> Result<Variable> {
        let (specifiers, declarator) = self.single_declarator()?;
        self.variable(&specifiers, declarator)
    }

    fn variable(
        &mut self,
        specifiers: &Specifiers,
        Declarator { name, ty, attributes }: Declarator,
    ) -> Result<Variable> {
        let place = self.place();
        let bindings =
            if name.is_none() && self.eat("[") { self.list("]", Self::word)? } else { Vec::new() };
        let name = name.or_else(|| {
            bindings.first().map(|first| Name::plain(format!("[{first}]").into(), place))
        });
        let name = name.ok_or_else(|| self.expected("a name"))?;
        bindings.iter().chain([&name.last.word]).for_each(|word| self.declare(word, Role::VALUE));
        let [is_static, is_extern, is_constexpr, is_mutable] =
            ["static", "extern", "constexpr", "mutable"].map(|flag| specifiers.has(flag));
        Ok(Variable {
            name,
            bindings,
            ty,
            initialiser: Default::default(),
            alignment: attributes.alignment,
            is_static,
            is_extern,
            is_constexpr,
            is_mutable,
        })
    }

    /// Whether the bracket after a name holds parameters, and not a constructor's arguments.
    fn is_at_parameters(&mut self) -> Result<bool> {
        if !self.is("(") || (self.function_depth == 0 && !self.classes.is_empty()) {
            return Ok(self.is("("));
        }
        let start = self.at;
        let parameters = self.attempt(|parser| {
            parser.take();
            let is_likely =
                parser.is_any(&[")", "..."]) || parser.is_at_attribute() || parser.is_at_type()?;
            if is_likely {
                parser.scoped(|parser| parser.list(")", Self::parameter)).map(Some)
            } else {
                Ok(None)
            }
        })?;
        self.at = start;
        // What ends in a body is a function, whatever is wrong with its parameters.
        self.skip_brackets()?;
        let has_body = self.is_any(&["{", "->", "const"]);
        self.at = start;
        Ok(parameters.is_some() || has_body)
    }

    fn plain_declaration(&mut self, into: &mut Vec<Declaration>) -> Result<()> {
        let specifiers = self.specifiers()?;
        if let (true, Some(Declaration::Class(class))) = (self.is(";"), self.hoisted.last_mut()) {
            class.is_anonymous = class.name.last.word.starts_with('(');
        }
        into.append(&mut self.hoisted);
        let mut is_first = true;
        while !self.eat(";") {
            if !std::mem::take(&mut is_first) && !self.eat(",") {
                return Err(self.expected("`;`"));
            }
            let declarator = self
                .declarator_or_bindings(specifiers.ty.clone().unwrap_or(Type::Void), &specifiers)?;
            match declarator.name.clone() {
                Some(name) if specifiers.has("typedef") => {
                    if self.is("(") {
                        return Err(self.unsupported("a function type"));
                    }
                    self.declare(&name.last.word, Role::TYPE);
                    into.push(Declaration::Alias(name, declarator.ty));
                }
                Some(name) if specifiers.ty.is_none() || self.is_at_parameters()? => {
                    let function = self.function(&specifiers, name, declarator.ty)?;
                    let has_body = function.body.is_some();
                    into.push(Declaration::Function(function));
                    if has_body {
                        break;
                    }
                }
                _ => {
                    let mut variable = self.variable(&specifiers, declarator)?;
                    if self.is(":") {
                        return Err(self.unsupported("a bit-field"));
                    }
                    variable.initialiser = self.initialiser()?;
                    into.push(Declaration::Variable(variable));
                }
            }
        }
        Ok(())
    }

    /// Nothing, for C's `...`.
    fn parameter(&mut self) -> Result<Option<Parameter>> {
        if self.eat("...") {
            return Ok(None);
        }
        let (_, Declarator { name, ty, .. }) = self.single_declarator()?;
        let word = name.map(|name| name.last.word);
        word.iter().for_each(|word| self.declare_local(word, Role::VALUE));
        let default = if self.eat("=") { Some(self.assignment()?) } else { None };
        Ok(Some(Parameter { word, ty, default }))
    }

    /// Reads the parameters, and what follows them up to the body.
    fn signature(
        &mut self,
        specifiers: &Specifiers,
        name: Name,
        mut result: Type,
    ) -> Result<Function> {
        let order = self.at;
        let listed = if self.eat("(") { self.list(")", Self::parameter)? } else { Vec::new() };
        let (is_variadic, mut invented) = (listed.iter().any(Option::is_none), Vec::new());
        let mut parameters: Vec<_> = listed
            .into_iter()
            .flatten()
            .filter(|parameter| !matches!(parameter.ty, Type::Void))
            .collect();
        for parameter in parameters.iter_mut().filter(|parameter| parameter.ty.has_auto()) {
            let word: Word = format!("(auto {})", invented.len()).into();
            parameter.ty = with_invented(&parameter.ty, &Name::plain(word.clone(), name.place));
            invented.push(TemplateParameter { word, ty: None, default: None });
        }
        let mut is_const = false;
        loop {
            self.skip_attributes()?;
            match &*self.next().text {
                "const" | "mutable" | "volatile" | "constexpr" | "override" | "final" | "&"
                | "&&" => is_const |= ["const", "mutable"].contains(&&*self.take()),
                "noexcept" | "throw" | "asm" | "__asm__" => {
                    self.take();
                    if self.is("(") {
                        self.skip_brackets()?;
                    }
                }
                "->" => {
                    self.take();
                    result = self.type_id()?;
                }
                _ => break,
            }
        }
        let [is_static, is_friend, is_explicit] =
            ["static", "friend", "explicit"].map(|flag| specifiers.has(flag));
        Ok(Function {
            name,
            invented,
            parameters,
            is_variadic,
            result,
            body: None,
            is_const,
            is_static,
            is_friend,
            is_explicit,
            is_deleted: false,
            is_defaulted: false,
            order,
        })
    }

    pub fn lambda_function(&mut self, name: Name) -> Result<Function> {
        let is_templated = std::mem::take(&mut self.is_templated);
        let function = self.signature(&Specifiers::default(), name, Type::Auto)?;
        let body = Some(OnceCell::from(self.body()?).into());
        self.is_templated = is_templated;
        Ok(Function { body, is_const: !function.is_const, ..function })
    }

    fn function(
        &mut self,
        specifiers: &Specifiers,
        mut name: Name,
        mut result: Type,
    ) -> Result<Function> {
        match &*name.last.word {
            CONVERSION => {
                result = self
                    .specifiers()?
                    .ty
                    .ok_or_else(|| self.expected("a type"))
                    .and_then(|base| self.pointers(base))?
            }
            word if specifiers.ty.is_none() && !word.starts_with('~') => {
                require!(
                    !word.starts_with("operator"),
                    name.place,
                    "syntax error: `{word}` needs a return type"
                );
                name.last.word = CONSTRUCTOR.into();
            }
            _ => {}
        }
        if !name.is_qualified() {
            self.declare(&name.last.word, Role::VALUE);
        }
        self.is_templated = false;
        self.scoped(|parser| {
            let mut function = parser.signature(specifiers, name, result)?;
            if parser.eat("=") {
                (function.is_deleted, function.is_defaulted) =
                    (parser.eat("delete"), parser.eat("default"));
                if !function.is_deleted && !function.is_defaulted {
                    return Err(parser.expected("`default` or `delete`"));
                }
            } else if parser.is_any(&["{", ":"]) && parser.classes.is_empty() {
                function.body = Some(OnceCell::from(parser.body()?).into());
            } else if parser.is_any(&["{", ":"]) {
                let body = function.body.insert(Rc::default()).clone();
                let scopes = parser.scopes[parser.class_scope..].to_vec();
                parser.deferred.push(Deferred { body, start: parser.at, scopes });
                parser.skip_body()?;
            }
            Ok(function)
        })
    }

    fn skip_body(&mut self) -> Result<()> {
        // In `: a{1}, b(2) {`, the body's brace is the first that follows a closing bracket.
        let has_initialisers = self.eat(":");
        while has_initialisers
            && !(self.is("{") && [")", "}"].contains(&&*self.tokens[self.at - 1].text))
        {
            self.skip_brackets()?;
        }
        self.skip_brackets()
    }

    pub fn body(&mut self) -> Result<Body> {
        let (mut initialisers, classes) = (Vec::new(), std::mem::take(&mut self.classes));
        let outer_depth = self.function_depth;
        self.function_depth += 1;
        while self.eat(if initialisers.is_empty() { ":" } else { "," }) {
            initialisers.push((self.name(Context::Type)?, self.initialiser()?));
        }
        let statements = self.block();
        (self.function_depth, self.classes) = (outer_depth, classes);
        Ok(Body { initialisers, statements: statements? })
    }
}
