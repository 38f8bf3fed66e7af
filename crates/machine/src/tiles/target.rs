use crate::diagnostic::joined;
use crate::limits;
use crate::numeric::DType;
use crate::prelude::*;

/// Worker threads on a tile. Each issues one instruction in this many tile cycles.
pub const WORKERS: usize = 6;

/// One generation of IPU. `docs/model.md` says which figures are unconfirmed.
#[derive(Debug, PartialEq)]
#[non_exhaustive]
pub struct Chip {
    pub name: &'static str,
    pub tiles: u32,
    pub bytes_per_tile: u64,
    pub clock_hertz: f64,
    /// The largest trip count of a hardware loop.
    pub repeat_limit: usize,
    /// Multiply-accumulates a tile cycle in the matrix unit, for floats.
    pub float_macs: u64,
    /// The same, for float16 with float16 partials.
    pub half_macs: u64,
    pub has_fp8: bool,
}

const MK2: Chip = Chip {
    name: "mk2",
    tiles: 1472,
    bytes_per_tile: 638_976,
    clock_hertz: 1.33e9,
    repeat_limit: 65_535,
    float_macs: 16,
    half_macs: 64,
    has_fp8: false,
};

impl Chip {
    pub const ALL: &[Chip] = &[
        Chip {
            name: "mk1",
            tiles: 1216,
            bytes_per_tile: 262_144,
            clock_hertz: 1.6e9,
            repeat_limit: 4095,
            float_macs: 8,
            half_macs: 32,
            has_fp8: false,
        },
        MK2,
        Chip { name: "bow", clock_hertz: 1.85e9, ..MK2 },
        Chip { name: "c600", clock_hertz: 1.5e9, has_fp8: true, ..MK2 },
    ];

    pub fn named(name: &str) -> Result<&'static Self> {
        Self::ALL.iter().find(|chip| chip.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names = joined(Self::ALL.iter().map(|chip| chip.name), ", ");
            error!("unknown target `{name}`").with_hint(format!("the targets are {names}"))
        })
    }

    /// Multiply-accumulates a tile cycle, if the matrix unit takes the type.
    pub fn matrix_rate(&self, dtype: DType, partials: DType) -> Option<u64> {
        match dtype {
            DType::F32 => Some(self.float_macs),
            DType::F16 if partials == DType::F16 => Some(self.half_macs),
            DType::F16 => Some(32),
            _ if dtype.is_fp8() && self.has_fp8 => Some(128),
            _ => None,
        }
    }
}

/// Some IPUs of one kind, each with any number of tiles. Tiles are numbered across all of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    chip: &'static Chip,
    ipus: u32,
    tiles_per_ipu: u32,
}

impl Target {
    /// `tiles_per_ipu` defaults to the chip's own count.
    pub fn new(name: &str, ipus: u32, tiles_per_ipu: Option<u32>) -> Result<Self> {
        let chip = Chip::named(name)?;
        let tiles_per_ipu = tiles_per_ipu.unwrap_or(chip.tiles);
        ensure!(tiles_per_ipu > 0, "`tiles` is 0, but an IPU needs at least one tile");
        ensure!(ipus > 0, "`ipus` is 0, but a program needs at least one IPU");
        ensure!(ipus <= limits::IPUS, "{ipus} IPUs is past the limit of {}", limits::IPUS);
        let tiles = u64::from(ipus) * u64::from(tiles_per_ipu);
        let most = limits::TILES;
        ensure!(tiles <= most.into(), "{tiles} tiles in all is past the limit of {most}");
        Ok(Self { chip, ipus, tiles_per_ipu })
    }

    pub fn chip(&self) -> &'static Chip {
        self.chip
    }

    pub fn ipus(&self) -> u32 {
        self.ipus
    }

    pub fn tiles_per_ipu(&self) -> u32 {
        self.tiles_per_ipu
    }

    pub fn tiles(&self) -> u32 {
        self.ipus * self.tiles_per_ipu
    }

    /// Whether the chip is made with this many tiles. Fewer stand for a part of it.
    pub fn exists(&self) -> bool {
        self.tiles_per_ipu <= self.chip.tiles
    }

    pub fn ipu_of(&self, tile: u32) -> u32 {
        tile / self.tiles_per_ipu
    }

    #[doc(hidden)]
    pub fn ipus_of(&self, tiles: Range<u32>) -> Range<u32> {
        self.ipu_of(tiles.start)..tiles.end.div_ceil(self.tiles_per_ipu)
    }

    #[doc(hidden)]
    pub fn tiles_of(&self, ipus: Range<u32>) -> Range<u32> {
        ipus.start * self.tiles_per_ipu..ipus.end * self.tiles_per_ipu
    }

    /// The same chips, in other numbers.
    #[doc(hidden)]
    pub fn resized(&self, ipus: u32, tiles_per_ipu: u32) -> Result<Self> {
        Self::new(self.chip.name, ipus, Some(tiles_per_ipu))
    }

    /// Of all the tiles of one IPU.
    #[doc(hidden)]
    pub fn bytes_per_ipu(&self) -> u64 {
        self.chip.bytes_per_tile * u64::from(self.tiles_per_ipu)
    }
}

impl Default for Target {
    fn default() -> Self {
        Self { chip: &MK2, ipus: 1, tiles_per_ipu: MK2.tiles }
    }
}
