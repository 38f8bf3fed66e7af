//! Reads a TileMap's attributes.

use super::edge::rows;
use super::halo::{Border, Halo};
use super::op::StatedCycles;
use crate::Member;
use crate::vertex::Vertex;
use std::collections::BTreeSet;
use tilescope_core::diagnostic::{Result, counted, joined};
use tilescope_core::graph::Site;
use tilescope_core::graph::model::AttributeValue;
use tilescope_core::library::reduce::Operation;
use tilescope_core::numeric::{Array, Number, TensorType};
use tilescope_core::tiles::Access;
use tilescope_core::{ensure, error, limits};

/// Far more than any vertex takes, and little enough that sums of cycles cannot overflow.
const MOST_CYCLES: f64 = 1e9;

/// The attributes that say how a vertex is run. A plain member of the same name takes one first.
pub struct Attributes<'a> {
    pub site: &'a Site<'a>,
    pub vertex: &'a Vertex,
}

impl Attributes<'_> {
    fn get(&self, name: &str) -> Option<&AttributeValue> {
        let has_name = |member: &Member| member.access.is_none() && member.name == name;
        self.site.attribute(name).filter(|_| !self.vertex.members.iter().any(has_name))
    }

    pub fn refuse_others(&self) -> Result<()> {
        let mut known = Vec::from(["cut", "cycles", "cycles_per_element"].map(String::from));
        for member in &self.vertex.members {
            let prefixes: &[&str] = match member.access {
                None => &[""],
                Some(Access::Input) => &["halo_", "border_"],
                Some(Access::Output) => &["shape_", "reduce_"],
                Some(Access::InOut) => &[],
            };
            known.extend(prefixes.iter().map(|prefix| format!("{prefix}{}", member.name)));
            if member.access == Some(Access::InOut) && self.halo_widths(member)?.is_some() {
                let fault = error!("`{}` is an InOut, so it cannot have a halo", member.name);
                return Err(fault.with_hint("read an Input with the halo, and write an Output"));
            }
        }
        self.site.refuse_attributes_besides(&known)
    }

    pub fn tiles(&self) -> Result<Option<Vec<u32>>> {
        let Some(AttributeValue::Ints(listed)) = self.site.attribute("tiles") else {
            return Ok(None);
        };
        ensure!(!listed.is_empty(), "`tiles` lists no tile");
        let mut seen = BTreeSet::new();
        for &tile in listed {
            ensure!((0..limits::TILES.into()).contains(&tile), "there is no tile {tile}");
            ensure!(seen.insert(tile), "`tiles` lists tile {tile} twice");
        }
        Ok(Some(listed.iter().map(|&tile| tile as u32).collect()))
    }

    fn sizes(&self, name: &str) -> Result<Option<Vec<usize>>> {
        let sizes = match self.get(name) {
            Some(AttributeValue::Ints(sizes)) => &sizes[..],
            Some(AttributeValue::Int(size)) => std::slice::from_ref(size),
            Some(_) => return Err(error!("the attribute `{name}` must be a list of integers")),
            None => return Ok(None),
        };
        ensure!(sizes.iter().all(|&size| size >= 0), "the attribute `{name}` has a negative size");
        Ok(Some(sizes.iter().map(|&size| usize::try_from(size).unwrap_or(usize::MAX)).collect()))
    }

    fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(given) = self.get(name) else { return Ok(None) };
        let is_given = |word| matches!(given, AttributeValue::Text(text) if text == word);
        let words = joined(choices.iter().map(|(word, _)| format!("\"{word}\"")), ", ");
        let found = choices.iter().find(|(word, _)| is_given(word));
        Ok(Some(found.ok_or_else(|| error!("the attribute `{name}` must be one of {words}"))?.1))
    }

    /// How many leading axes are cut into blocks, if the node says so or has a halo.
    pub fn cut_axes(&self) -> Result<Option<usize>> {
        let mut axes = match self.get("cut") {
            Some(&AttributeValue::Int(axes @ 1..=2)) => Some(axes as usize),
            Some(_) => return Err(error!("the attribute `cut` must be 1 or 2, a count of axes")),
            None => None,
        };
        for member in &self.vertex.members {
            let Some(widths) = self.halo_widths(member)? else { continue };
            ensure!(
                (1..=2).contains(&widths.len())
                    && *axes.get_or_insert(widths.len()) == widths.len(),
                "`halo_{}` has {}, but needs one for each axis that is cut: {}",
                member.name,
                counted(widths.len(), "width"),
                axes.map_or("1 or 2".into(), |axes| axes.to_string())
            );
        }
        Ok(axes)
    }

    fn halo_widths(&self, member: &Member) -> Result<Option<Vec<usize>>> {
        self.sizes(&format!("halo_{}", member.name))
    }

    /// For a field whose operand has this shape.
    pub fn halo(&self, member: &Member, shape: &[usize]) -> Result<Halo> {
        let name = &member.name;
        let widths = self.halo_widths(member)?.unwrap_or_default();
        let borders = [("zero", Border::Zero), ("edge", Border::Edge), ("wrap", Border::Wrap)];
        let border = self.choice(&format!("border_{name}"), &borders)?;
        ensure!(border.is_none() || !widths.is_empty(), "`border_{name}` needs a `halo_{name}`");
        for (axis, (width, length)) in widths.iter().zip(shape).enumerate() {
            ensure!(
                width <= length,
                "the halo of `{name}` is {width} wide, but axis {axis} is only {length} long"
            );
        }
        Ok(Halo { widths, border: border.unwrap_or_default() })
    }

    /// An Output's shape on one tile.
    pub fn shape(&self, member: &Member) -> Result<Option<Vec<usize>>> {
        let of_scalar = || Vec::from_iter((member.lanes > 1).then_some(member.lanes.into()));
        let given = self.sizes(&format!("shape_{}", member.name))?;
        Ok(given.or_else(|| (member.rank() == 0).then(of_scalar)))
    }

    pub fn reduction(&self, member: &Member) -> Result<Option<Operation>> {
        let name = format!("reduce_{}", member.name);
        let choices = [("sum", Operation::Sum), ("max", Operation::Max), ("min", Operation::Min)];
        let operation = self.choice(&name, &choices)?;
        let is_number = member.dtype().is_float() || member.dtype().is_integer();
        ensure!(operation.is_none() || is_number, "`{name}` needs a field of numbers");
        Ok(operation)
    }

    pub fn cycles(&self) -> Result<Option<StatedCycles>> {
        let read = |name: &str| {
            let cycles = match self.get(name) {
                Some(&AttributeValue::Int(cycles)) => cycles as f64,
                Some(&AttributeValue::Float(cycles)) => cycles.into(),
                Some(_) => f64::NAN,
                None => return Ok(None),
            };
            ensure!(
                (0.0..=MOST_CYCLES).contains(&cycles),
                "the attribute `{name}` must be a number from 0 to {MOST_CYCLES}"
            );
            Ok(Some(cycles))
        };
        let fixed = read("cycles")?;
        let per_element = read("cycles_per_element")?;
        Ok(fixed.or(per_element).map(|_| StatedCycles {
            fixed: fixed.unwrap_or(0.0).ceil() as u64,
            per_element: per_element.unwrap_or(0.0),
        }))
    }
}

/// A plain member's bytes: once for all tiles, or for each.
pub fn plain(site: &Site, member: &Member, tiles: Option<usize>) -> Result<Vec<Vec<u8>>> {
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
                return member.default_bytes().map(|bytes| vec![bytes]).ok_or_else(missing);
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
        let tiles = tiles.ok_or_else(|| {
            error!("the attribute `{name}` has a value for each tile, but no tiles are listed")
                .with_hint("give it one value, or add `tiles`")
        })?;
        ensure!(
            numbers.len() == tiles,
            "the attribute `{name}` has {}, but needs one for each of the {}",
            counted(numbers.len(), "value"),
            counted(tiles, "tile")
        );
        return Ok(values.bytes().chunks(dtype.size()).map(<[u8]>::to_vec).collect());
    }
    rows(member, values.shape()).map(|_| vec![values.bytes().to_vec()])
}
