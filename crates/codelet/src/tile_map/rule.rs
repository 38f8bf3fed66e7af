//! Binds a node's operands and attributes to a vertex's members.

use super::attributes::{Attributes, plain};
use super::cut::Cut;
use super::edge::{Edge, Share};
use super::halo::Halo;
use super::op::TileMap;
use super::placement::TilePut;
use crate::vertex::Vertex;
use crate::{Library, Member};
use std::sync::Arc;
use tilescope_core::diagnostic::{counted, joined};
use tilescope_core::graph::{Built, Fact, Rule, Site, Stop};
use tilescope_core::numeric::TensorType;
use tilescope_core::tiles::Access;
use tilescope_core::{ensure, error};

fn vertex(site: &Site) -> Rule<Arc<Vertex>> {
    let (name, vertices) = (
        site.text("vertex")?,
        site.provided::<Library>().map_or(&[][..], |library| &library.vertices),
    );
    let found = vertices.iter().find(|vertex| vertex.is_named(&name)).cloned();
    Ok(found.ok_or_else(|| match vertices {
        [] => error!("there is no vertex `{name}`, as no codelet has been compiled")
            .with_hint("give the C++ file by --codelets, or in the page's C++ tab"),
        _ => error!(
            "there is no vertex `{name}`: those that are instantiated are {}",
            joined(vertices.iter().take(60).map(|vertex| format!("`{}`", vertex.name)), ", ")
        )
        .with_hint(
            "a template needs an explicit instantiation, as in `template class Scale<float>;`",
        ),
    })?)
}

fn fields(vertex: &Vertex, is_wanted: fn(Access) -> bool) -> impl Iterator<Item = &Member> {
    vertex.members.iter().filter(move |member| member.access.is_some_and(is_wanted))
}

/// One for each field that is read.
fn operand_shapes(site: &Site, vertex: &Vertex) -> Rule<Vec<Vec<usize>>> {
    let mut shapes = Vec::new();
    for (input, member) in fields(vertex, Access::reads).enumerate() {
        let Member { name, declared, .. } = member;
        ensure!(site.has(input), "the field `{name}` has no operand: it would be input {input}");
        let ty =
            Fact::new(site.dtype(input)?, site.dims(input)?).concrete().ok_or(Stop::Unknown)?;
        ensure!(
            ty.dtype == member.dtype(),
            "`{name}` is `{declared}`, so its operand's type must be {}, but {}",
            member.dtype(),
            site.describe(input)
        );
        shapes.push(ty.shape);
    }
    let names = |is_wanted| joined(fields(vertex, is_wanted).map(|member| &member.name), ", ");
    ensure!(
        !(shapes.len()..site.input_count()).any(|input| site.has(input)),
        "it has {}, but `{}` reads only ({})",
        counted(site.input_count(), "input"),
        vertex.name,
        names(Access::reads)
    );
    ensure!(
        site.output_count() <= fields(vertex, Access::writes).count(),
        "it has {}, but `{}` writes only ({})",
        counted(site.output_count(), "output"),
        vertex.name,
        names(Access::writes)
    );
    Ok(shapes)
}

struct Binder<'a> {
    attributes: Attributes<'a>,
    shapes: Vec<Vec<usize>>,
    cut: Cut,
    /// The operand that is cut into blocks, and all others like it. With none, each tile has a row.
    leader: Option<usize>,
}

impl<'a> Binder<'a> {
    fn new(site: &'a Site, vertex: &'a Vertex) -> Rule<Self> {
        let attributes = Attributes { site, vertex };
        attributes.refuse_others()?;
        let listed = attributes.tiles()?;
        let axes = attributes.cut_axes()?;
        let shapes = operand_shapes(site, vertex)?;
        let (leader, sizes) = match (&listed, axes) {
            (Some(tiles), None) => (None, vec![tiles.len()]),
            _ => {
                let axes = axes.unwrap_or(1);
                let leader = fields(vertex, Access::reads).position(|member| member.rank() > 0);
                let leader = leader.ok_or_else(|| {
                    error!("`{}` reads no Vector, so there is nothing to cut", vertex.name)
                        .with_hint("list its tiles, as in `tiles = [0, 1]`")
                })?;
                let sizes = shapes[leader].get(..axes).filter(|sizes| !sizes.contains(&0));
                let sizes = sizes.ok_or_else(|| {
                    let axes = ["an axis", "two axes"][axes - 1];
                    error!("it cuts {axes} of its operand, but {}", site.describe(leader))
                })?;
                (Some(leader), sizes.to_vec())
            }
        };
        Ok(Self { attributes, shapes, cut: Cut { listed, sizes, grain: 1 }, leader })
    }

    fn operand(&self, member: &Member, input: usize) -> Rule<(Share, Vec<usize>)> {
        let name = &member.name;
        let shape = &self.shapes[input];
        let sizes = &self.cut.sizes;
        let given = self.attributes.site.describe(input);
        let halo = self.attributes.halo(member, shape)?;
        if shape.starts_with(sizes) {
            return Ok(match self.leader {
                Some(_) => (Share::Block(halo), shape.clone()),
                None => (Share::Row, shape[1..].to_vec()),
            });
        }
        ensure!(
            halo.widths.is_empty(),
            "`{name}` has a halo, so its operand's leading axes must be {sizes:?}: but {given}"
        );
        let fault = match (shape.first(), member.access, self.leader) {
            (Some(1), Some(Access::Input), _) => return Ok((Share::Whole, shape[1..].to_vec())),
            (Some(1), ..) => {
                error!("`{name}` is an InOut, so each tile needs a row of its own, but {given}")
                    .with_hint("Expand it first")
            }
            (.., None) => error!(
                "the operand of `{name}` needs a leading axis of {}, one row for each tile, or of 1 for all: but {given}",
                sizes[0]
            ),
            _ => error!(
                "the operand of `{name}` needs the leading axes {sizes:?} to be cut, or one of 1 to go to every tile: but {given}"
            ),
        };
        Err(fault.into())
    }

    fn output(&self, member: &Member) -> Rule<(Share, Vec<usize>)> {
        let name = &member.name;
        let is_reduced = self.attributes.reduction(member)?.is_some();
        let like_first = self.shapes.first().filter(|shape| shape.len() > member.rank());
        match (self.attributes.shape(member)?, self.leader, like_first) {
            (Some(shape), ..) => Ok((Share::Row, shape)),
            (None, None, Some(shape)) => Ok((Share::Row, shape[1..].to_vec())),
            (None, Some(leader), _) if !is_reduced => {
                Ok((Share::Block(Halo::default()), self.shapes[leader].clone()))
            }
            _ => {
                let fault = error!(
                    "the Output `{name}` cannot take its rank and shape from the first input"
                );
                Err(fault.with_hint(format!("add `shape_{name} = [8]`, or the like")).into())
            }
        }
    }

    fn bind(mut self, vertex: Arc<Vertex>) -> Rule<TileMap> {
        let site = self.attributes.site;
        let listed = self.cut.listed.as_ref().map(Vec::len);
        let mut edges = Vec::new();
        let mut values = Vec::new();
        let mut operands = 0..;
        let mut outputs = 0..site.output_count();
        for (index, member) in vertex.members.iter().enumerate() {
            let Some(access) = member.access else {
                values.push((index, plain(site, member, listed)?));
                continue;
            };
            let operand = access.reads().then(|| operands.next()).flatten();
            let output = access.writes().then(|| outputs.next()).flatten();
            let (share, shape) = match operand {
                Some(input) => self.operand(member, input)?,
                None => self.output(member)?,
            };
            let is_returned = output.is_some_and(|output| site.names_output(output));
            let reduction = self.attributes.reduction(member)?;
            match share {
                Share::Row if listed.is_none() && is_returned && reduction.is_none() => {
                    let name = &member.name;
                    let fault = error!("`{name}` has a row for each tile, but no tiles are listed");
                    let hint =
                        format!("add `reduce_{name} = \"sum\"` to join the rows, or `tiles`");
                    return Err(fault.with_hint(hint).into());
                }
                Share::Block(_) => {
                    let within: usize = shape[self.cut.sizes.len()..].iter().product();
                    while !(self.cut.grain * within).is_multiple_of(member.lanes.into()) {
                        self.cut.grain *= 2;
                    }
                }
                _ => {}
            }
            edges.push(Edge {
                member: index,
                share,
                shape,
                operand,
                output,
                is_returned,
                reduction,
            });
        }
        let cycles = self.attributes.cycles()?;
        Ok(TileMap { vertex, cut: self.cut, edges, plain: values, cycles })
    }
}

pub fn tile_map(site: &mut Site) -> Rule {
    site.result_dtype = None;
    let vertex = vertex(site)?;
    let op = Binder::new(site, &vertex)?.bind(vertex.clone())?;
    let listed = op.cut.listed.as_ref().map(Vec::len);
    let mut facts = Vec::new();
    for edge in &op.edges {
        let member = &vertex.members[edge.member];
        if member.access == Some(Access::Input) {
            continue;
        }
        let shape = match edge.reduction {
            Some(_) => edge.shape.clone(),
            None => edge.whole_shape(listed.unwrap_or(1)),
        };
        let fact = Fact::from(&TensorType::new(member.dtype(), shape).checked()?);
        if let Some(input) = edge.operand {
            let put = TilePut { cut: op.cut.clone(), share: edge.share.clone() };
            site.adapt(input, "TilePut", Built::with_outputs(put, vec![fact.clone()]));
        }
        facts.push(fact);
    }
    // The first block is the largest. With no tiles listed, its size waits for the target.
    if listed.is_some() {
        op.instance(0, &op.cut.parts(0..0)?[0])?;
    }
    Ok(Built::with_outputs(op, facts))
}
