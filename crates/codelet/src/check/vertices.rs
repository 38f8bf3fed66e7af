//! What makes a class a vertex: its members, and its `compute`.

use super::Checker;
use super::overloads::Call;
use super::records::{ClassId, Entity, InstanceId, Operand, Value, VertexMember};
use super::types::{Kind, Type};
use crate::code::{self, Op};
use crate::ir::{Global, GlobalId, Node, Origin, Scalar};
use crate::source::Result;
use crate::syntax::tree::{Arithmetic, Initialiser, Variable};
use crate::vertex::{self, Level, Vertex, VertexKind};
use tilescope_core::tiles::Access;

impl<'a> Checker<'a> {
    pub(super) fn is_input(&self, member: GlobalId) -> bool {
        self.members
            .get(&member)
            .is_some_and(|member| member.described.access == Some(Access::Input))
    }

    fn describe_member(&mut self, word: &str, ty: &Type) -> Result<vertex::Member> {
        let (mut item, mut access, mut levels, mut alignment, mut has_table) =
            (ty.clone(), None, Vec::new(), 1, false);
        let mut depth = 0;
        while let Some(field) = self.field(&item) {
            levels.extend(
                field.layout.as_ref().map(|layout| Level { is_short: layout == "SHORT_SPAN" }),
            );
            // A `VectorList`'s alignment is that of its rows, but an outer `Vector`'s is its own.
            (has_table, alignment) = (
                depth > 0,
                field.alignment.max(if self.describe(ty).contains("VectorList") {
                    alignment
                } else {
                    1
                }),
            );
            (item, access, depth) = (field.item.clone(), access.or(field.access), depth + 1);
        }
        let (element, lanes) = match (&item.kind, self.arithmetic(&item)) {
            (&Kind::Lanes(lane, lanes), _) if access.is_some() => (lane, lanes),
            (_, Some(number)) if depth <= 1 + usize::from(access.is_some()) => (number, 1),
            _ => {
                let hint = "a member is a number or a `Vector` of numbers; or an `Input`, `Output` or `InOut` of one, or a `Vector` of those";
                return Err(fault!(
                    self.place,
                    "`{word}` is a `{}`, which is not supported as a member of a vertex",
                    self.describe(ty)
                )
                .with_hint(hint));
            }
        };
        require!(
            element != Arithmetic::Double || access.is_none(),
            self.place,
            "`{word}` is an edge of `double`, which a tile does not have"
        );
        let alignment = alignment.max(self.layout(&item)?.1);
        let declared = self
            .describe(ty)
            .replace("poplar::VectorLayout::", "")
            .replace("poplar::VectorListLayout::", "")
            .replace("poplar::", "")
            .replace(",false>", ">")
            .replace(",1>", ">")
            .replace(",SPAN>", ">");
        Ok(vertex::Member {
            name: word.into(),
            declared: declared.replace(',', ", "),
            access,
            scalar: element.scalar(),
            lanes,
            levels,
            has_table,
            alignment,
            default: None,
        })
    }

    pub(super) fn add_vertex_member(
        &mut self,
        class: ClassId,
        written: &'a Variable,
        ty: Type,
    ) -> Result<Entity> {
        let (word, id) = (&written.name.last.word, self.program.globals.len());
        let (described, storage) = (self.describe_member(word, &ty)?, self.storage(word, &ty, 1)?);
        self.program.globals.push(Global {
            storage,
            place: self.place,
            is_const: false,
            origin: Origin::Member,
        });
        self.members.insert(id, VertexMember { written, class, described });
        self.classes[class].vertex.iter_mut().for_each(|(_, members)| members.push(id));
        let pointer = self.node(Node::Global(id), Scalar::Pointer);
        Ok(Entity::Variable(
            if self.field(&ty).is_some() {
                Operand::value(ty.plain(), pointer)
            } else {
                Operand::at(ty, pointer)
            },
            None,
        ))
    }

    /// Finds each vertex's `compute`. A class with none is only a base for others.
    pub(super) fn want_vertices(&mut self) -> Result<Vec<(ClassId, InstanceId)>> {
        let mut entries = Vec::<(ClassId, InstanceId)>::new();
        for class in self.candidates.clone() {
            self.locate(self.classes[class].place);
            let (object, is_new) = (
                Operand::at(Kind::Class(class).into(), self.null()),
                entries.iter().all(|entry| entry.0 != class),
            );
            let overloads = self.methods(&object.ty, "compute")?;
            let Some(kind) = self.classes[class]
                .vertex
                .as_ref()
                .map(|vertex| vertex.0)
                .filter(|_| is_new && !overloads.is_empty())
            else {
                continue;
            };
            let arguments = Vec::from_iter(
                (kind == VertexKind::Multi).then(|| self.literal(Arithmetic::Unsigned, 0)),
            );
            self.locate(self.overloads[overloads[0]].written.name.place);
            let wanted = if kind == VertexKind::Multi {
                "a MultiVertex needs `compute(unsigned workerId)`"
            } else {
                "a Vertex needs `compute()`, with no parameter"
            };
            let instance = self
                .best(&Call { object: Some(&object), ..Call::new(&overloads, &arguments) })?
                .ok_or_else(|| fault!(self.place, "{wanted}"))?;
            require!(
                self.instances[instance]
                    .parameters
                    .iter()
                    .all(|ty| self.arithmetic(ty).is_some_and(|number| !number.is_float())),
                self.place,
                "{wanted}"
            );
            self.want(instance);
            entries.push((class, instance));
        }
        Ok(entries)
    }

    /// Every way to write a template's argument, without blanks.
    fn spellings(&self, value: &Value) -> Vec<String> {
        let mut all = vec![self.describe_value(value)];
        match value {
            Value::Type(Type { kind: Kind::Arithmetic(number), is_const: false }) => {
                all.extend(number.spellings().map(String::from))
            }
            Value::Number(_, bits) => all.extend(
                [(*bits as i64).to_string()]
                    .into_iter()
                    .chain(["false", "true"].get(*bits as usize).map(|truth| truth.to_string())),
            ),
            _ => {}
        }
        all.into_iter().map(|spelling| spelling.replace(' ', "")).collect()
    }

    pub(super) fn finish_vertex(
        &mut self,
        (class, compute): (ClassId, InstanceId),
    ) -> Result<Vertex> {
        let (name, scope, place) = (
            self.classes[class].name.clone(),
            self.classes[class].scope,
            self.written(compute).name.place,
        );
        self.locate(place);
        let result = self.result_type(compute)?.plain();
        require!(
            result == Type::VOID || result == Arithmetic::Bool.into(),
            place,
            "`compute` must return `void` or `bool`"
        );
        let (kind, globals) =
            self.classes[class].vertex.clone().unwrap_or((VertexKind::Single, Vec::new()));
        let members =
            globals.iter().map(|global| self.finish_member(*global)).collect::<Result<_>>()?;
        let entry = self.want(compute);
        let (code, warnings) = code::link(&self.program, entry, &globals, place)?;
        self.warnings.extend(warnings);
        let external = match self.find_in(scope, "isExternalCodelet") {
            Some(Entity::Static(id)) => Some(self.settle_static(id)?),
            other => other,
        };
        if matches!(external, Some(Entity::Constant(_, 1..))) {
            self.warnings.push(*fault!(place, "`{name}` has `isExternalCodelet`, so on a tile assembly replaces its body; here the C++ runs"));
        }
        let is_float = |op: Op| {
            matches!(op, Op::AddFloat | Op::SubtractFloat | Op::MultiplyFloat)
                || matches!(op, Op::Binary(_, scalar) if scalar.is_float())
        };
        if let Some(at) = code
            .instructions
            .iter()
            .position(|instruction| is_float(instruction.op))
            .filter(|_| kind == VertexKind::Supervisor)
        {
            self.warnings.push(*fault!(
                code.places[at],
                "the supervisor thread has no floating point, so on a tile this would not compile"
            ));
        }
        let (stem, arguments) = match &self.classes[class].template {
            Some((template, arguments)) => (
                self.templates[*template].name.clone(),
                arguments.iter().map(|value| self.spellings(value)).collect(),
            ),
            None => (name.clone(), Vec::new()),
        };
        let passed = usize::from(self.owner(compute).is_some());
        Ok(Vertex {
            name,
            stem,
            arguments,
            kind,
            members,
            code,
            worker_register: passed,
            returns_bool: result != Type::VOID,
            files: Vec::new().into(),
        })
    }

    fn finish_member(&mut self, global: GlobalId) -> Result<vertex::Member> {
        let VertexMember { written, class, ref described } = self.members[&global];
        let mut described = described.clone();
        if described.access.is_none()
            && described.levels.is_empty()
            && !matches!(written.initialiser, Initialiser::None)
        {
            described.default = Some(self.within(self.classes[class].scope, |checker| {
                let (ty, start) = (checker.ty(&written.ty)?, checker.start(&written.initialiser)?);
                checker
                    .first_value(&ty, start)
                    .and_then(|value| checker.constant(&value, "a vertex's default for a member"))
            })?);
        }
        Ok(described)
    }
}
