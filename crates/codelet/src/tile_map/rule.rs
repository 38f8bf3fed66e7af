//! Binds a node's operands and attributes to a vertex's members.

use super::op::{Backing, Edge, TileMap};
use super::placement::TilePut;
use crate::vertex::{Binding, Vertex};
use crate::{Library, Member};
use std::collections::BTreeSet;
use std::sync::Arc;
use tilescope_core::diagnostic::{Result, counted, joined};
use tilescope_core::graph::model::AttributeValue;
use tilescope_core::graph::{Built, Fact, Rule, Site, Stop};
use tilescope_core::numeric::{Array, Number, TensorType};
use tilescope_core::tiles::Access;
use tilescope_core::{ensure, error, limits};

/// `SHORT_SPAN` has 11 bits for its count.
const SHORT_SPAN: usize = 2047;
const MOST_ROWS: usize = 1 << 18;
/// Of all the fields of one vertex. It is many times a tile's memory.
const MOST_BYTES: usize = 1 << 28;

fn vertex(site: &Site) -> Rule<Arc<Vertex>> {
    let (name, vertices) = (
        site.text("vertex")?,
        site.registry.provided::<Library>().map_or(&[][..], |library| &library.vertices),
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

fn tiles(site: &Site) -> Rule<Vec<u32>> {
    let (listed, mut seen) = (site.ints("tiles")?.unwrap_or_default(), BTreeSet::new());
    ensure!(!listed.is_empty(), "`tiles` lists no tile");
    for &tile in &listed {
        ensure!((0..limits::TILES.into()).contains(&tile), "there is no tile {tile}");
        ensure!(seen.insert(tile), "`tiles` lists tile {tile} twice");
    }
    Ok(listed.into_iter().map(|tile| tile as u32).collect())
}

fn operand_type(site: &Site, input: usize) -> Rule<TensorType> {
    Fact::new(site.dtype(input)?, site.dims(input)?).concrete().ok_or(Stop::Unknown)
}

/// Checks a member's shape on one tile, and gives its rows. More axes than it has are flattened.
fn rows(member: &Member, shape: &[usize]) -> Result<usize> {
    let (name, lanes, count) =
        (&member.name, usize::from(member.lanes), shape.iter().product::<usize>());
    let fits = if member.rank() == 0 { count == lanes } else { shape.len() >= member.rank() };
    let wanted = ["no axis", "one axis", "two axes"][member.rank().min(2)];
    ensure!(
        fits,
        "`{name}` is `{}`, so its rank is wrong: it has {wanted} after the tile axis, but is given the shape {shape:?}",
        member.declared
    );
    let lengths =
        if member.rank() == 2 { vec![shape[0], shape[1..].iter().product()] } else { vec![count] };
    ensure!(
        lengths[lengths.len() - 1].is_multiple_of(lanes),
        "`{name}` has elements of {lanes} lanes, which do not make the shape {shape:?}"
    );
    for (level, &length) in member.levels.iter().zip(&lengths) {
        ensure!(
            !level.is_short || length <= SHORT_SPAN,
            "`{name}` has the layout SHORT_SPAN, which holds at most {SHORT_SPAN} elements, but is given {length}"
        );
    }
    let rows = if member.rank() == 2 { lengths[0] } else { count / lanes };
    ensure!(
        !member.has_table || rows <= MOST_ROWS,
        "`{name}` has {rows} rows, which is past the limit of {MOST_ROWS}"
    );
    Ok(rows)
}

/// A plain member's bytes on each tile.
fn plain(site: &Site, member: &Member, tiles: usize) -> Result<Vec<Vec<u8>>> {
    let (name, dtype) = (&member.name, member.dtype());
    let (numbers, is_list): (Vec<Number>, _) =
        match site.attribute(name).filter(|_| name != "vertex" && name != "tiles") {
            Some(&AttributeValue::Int(value)) => (vec![value.into()], false),
            Some(&AttributeValue::Float(value)) => (vec![f64::from(value).into()], false),
            Some(AttributeValue::Ints(values)) => {
                (values.iter().map(|&value| value.into()).collect(), true)
            }
            Some(AttributeValue::Floats(values)) => {
                (values.iter().map(|&value| f64::from(value).into()).collect(), true)
            }
            Some(AttributeValue::Tensor(values)) => {
                (values.numbers().collect(), !values.shape().is_empty())
            }
            Some(_) => {
                return Err(error!("the attribute `{name}` must be a number or a list of numbers"));
            }
            None => {
                let missing = || {
                    error!("the plain member `{name}` has no attribute").with_hint(format!(
                        "add `{name} = {}`",
                        if member.rank() == 0 { "1" } else { "[1, 2]" }
                    ))
                };
                return member.default_bytes().map(|bytes| vec![bytes; tiles]).ok_or_else(missing);
            }
        };
    let values =
        Array::from_numbers(TensorType::new(dtype, [numbers.len()]), numbers.iter().copied());
    for (given, held) in numbers.iter().zip(values.numbers()) {
        let is_held = if dtype.is_float() {
            held.real().is_finite() == given.real().is_finite()
        } else {
            given.real().fract() == 0.0 && given.integer() == held.integer()
        };
        ensure!(
            is_held,
            "the attribute `{name}` holds {given}, which its member's type `{}` cannot",
            member.declared
        );
    }
    if member.rank() == 0 && is_list {
        ensure!(
            numbers.len() == tiles,
            "the attribute `{name}` has {}, but needs one for each of the {}",
            counted(numbers.len(), "value"),
            counted(tiles, "tile")
        );
        return Ok(values.bytes().chunks(dtype.size()).map(<[u8]>::to_vec).collect());
    }
    rows(member, values.shape()).map(|_| vec![values.bytes().to_vec(); tiles])
}

fn output_shape(site: &Site, member: &Member) -> Rule<Vec<usize>> {
    let attribute = format!("shape_{}", member.name);
    let sizes = match site.attribute(&attribute) {
        Some(AttributeValue::Ints(sizes)) => sizes.clone(),
        Some(&AttributeValue::Int(size)) => vec![size],
        Some(_) => {
            return Err(error!("the attribute `{attribute}` must be a list of integers").into());
        }
        None if member.rank() == 0 => {
            Vec::from_iter((member.lanes > 1).then_some(member.lanes.into()))
        }
        None if site.has(0) && site.dims(0)?.len() > member.rank() => {
            return Ok(operand_type(site, 0)?.shape[1..].to_vec());
        }
        None => {
            return Err(error!(
                "the Output `{}` cannot take its rank and shape from the first input",
                member.name
            )
            .with_hint(format!("add `{attribute} = [8]`, or the like"))
            .into());
        }
    };
    ensure!(sizes.iter().all(|&size| size >= 0), "the attribute `{attribute}` has a negative size");
    Ok(sizes.into_iter().map(|size| usize::try_from(size).unwrap_or(usize::MAX)).collect())
}

fn operand_shape(site: &Site, member: &Member, input: usize, tiles: usize) -> Rule<Vec<usize>> {
    let (name, declared) = (&member.name, &member.declared);
    ensure!(site.has(input), "the field `{name}` has no operand: it would be input {input}");
    let (ty, given) = (operand_type(site, input)?, site.describe(input));
    ensure!(
        ty.dtype == member.dtype(),
        "`{name}` is `{declared}`, so its operand's type must be {}, but {given}",
        member.dtype()
    );
    match (ty.shape.first(), member.access) {
        (Some(&rows), _) if rows == tiles => {}
        (Some(1), Some(Access::Input)) => {}
        (Some(1), _) => return Err(error!("`{name}` is an InOut, so each tile needs a row of its own, but {given}").with_hint("Expand it first").into()),
        _ => return Err(error!("the operand of `{name}` needs a leading axis of {tiles}, one row for each tile, or of 1 for all: but {given}").into()),
    }
    Ok(ty.shape[1..].to_vec())
}

pub fn tile_map(site: &mut Site) -> Rule {
    site.result_dtype = None;
    let (vertex, tiles) = (vertex(site)?, tiles(site)?);
    let (mut edges, mut bindings, mut facts, mut inputs, mut bytes) =
        (Vec::new(), vec![Vec::new(); tiles.len()], Vec::new(), 0, 0);
    for (index, member) in vertex.members.iter().enumerate() {
        let Some(access) = member.access else {
            bindings
                .iter_mut()
                .zip(plain(site, member, tiles.len())?)
                .for_each(|(own, bytes)| own.push(Binding::Plain(bytes)));
            continue;
        };
        let shape = if access.reads() {
            operand_shape(site, member, inputs, tiles.len())?
        } else {
            output_shape(site, member)?
        };
        let whole = TensorType::new(
            member.dtype(),
            [&[if access.writes() { tiles.len() } else { 1 }], &shape[..]].concat(),
        )
        .checked()?;
        bytes += whole.bytes() / whole.shape[0];
        ensure!(
            bytes <= MOST_BYTES,
            "with `{}`, one vertex's fields are past the limit of 256 MiB",
            member.name
        );
        let binding = Binding::Edge { rows: rows(member, &shape)? };
        bindings.iter_mut().for_each(|own| own.push(binding.clone()));
        if access == Access::InOut {
            site.adapt(
                inputs,
                "TilePut",
                Built::with_outputs(TilePut(tiles.clone()), vec![(&whole).into()]),
            );
        }
        let output =
            Some(facts.len()).filter(|&output| access.writes() && output < site.output_count());
        let source = if access.reads() { Backing::Operand(inputs) } else { Backing::New(shape) };
        edges.push(Edge {
            member: index,
            source,
            output,
            is_returned: output.is_some_and(|output| site.names_output(output)),
        });
        facts.extend(access.writes().then(|| Fact::from(&whole)));
        inputs += usize::from(access.reads());
    }
    let fields = |is_wanted: fn(Access) -> bool| {
        joined(
            vertex
                .members
                .iter()
                .filter(|member| member.access.is_some_and(is_wanted))
                .map(|member| &member.name),
            ", ",
        )
    };
    ensure!(
        !(inputs..site.input_count()).any(|input| site.has(input)),
        "it has {}, but `{}` reads only ({})",
        counted(site.input_count(), "input"),
        vertex.name,
        fields(Access::reads)
    );
    ensure!(
        site.output_count() <= facts.len(),
        "it has {}, but `{}` writes only ({})",
        counted(site.output_count(), "output"),
        vertex.name,
        fields(Access::writes)
    );
    let known = vertex.members.iter().filter_map(|member| match member.access {
        None => Some(member.name.clone()),
        Some(access) => (access == Access::Output).then(|| format!("shape_{}", member.name)),
    });
    site.refuse_attributes_besides(&known.collect::<Vec<_>>())?;
    Ok(Built::with_outputs(TileMap { vertex, tiles, edges, bindings }, facts))
}
