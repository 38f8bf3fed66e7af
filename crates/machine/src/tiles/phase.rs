//! The time of one sync and exchange, within an IPU or across the links. `docs/model.md` has the sources.

use super::by_tile::ByTile;
use super::{Cycles, Target};
use crate::prelude::*;

/// The width of a tile's port.
const EXCHANGE_BYTES_PER_CYCLE: u64 = 4;

// Jia et al., on mk1. The least message takes 213 cycles with its sync.
const NEAREST_MESSAGE_CYCLES: u64 = 59;
const FARTHEST_MESSAGE_CYCLES: u64 = 157;
const SYNC_CYCLES: u64 = 213 - NEAREST_MESSAGE_CYCLES;

// Jia et al. again: the mean of 524 ns to another card and 633 ns within one, with the sync.
const FIRST_HOP_SECONDS: f64 = 578e-9;
const FURTHER_HOP_SECONDS: f64 = 160e-9;
/// To one neighbour, each way, by Graphcore's `gc-iputraffictest` on mk2.
const LINK_BYTES_A_SECOND: f64 = 26.5e9;

/// For a planner: a sync and an exchange across one IPU, in which the busiest tile receives these bytes.
pub(crate) fn exchange_cycles(bytes: u64) -> u64 {
    match bytes {
        0 => 0,
        _ => SYNC_CYCLES + FARTHEST_MESSAGE_CYCLES + bytes.div_ceil(EXCHANGE_BYTES_PER_CYCLE),
    }
}

/// For a planner: what the links add when each of a row of IPUs takes these bytes from the others.
pub(crate) fn link_cycles(target: &Target, ipus: u64, bytes: u64) -> u64 {
    if ipus < 2 || bytes == 0 {
        return 0;
    }
    let latency = FIRST_HOP_SECONDS + (ipus - 2) as f64 * FURTHER_HOP_SECONDS;
    // A link in the middle also carries what passes through.
    let busiest = bytes as f64 * (ipus as f64 / 4.0).max(1.0);
    ((latency + busiest / LINK_BYTES_A_SECOND) * target.chip().clock_hertz) as u64
}

/// The exchange before a compute set, or after it for results that live on other tiles.
pub(super) struct Phase {
    pub sent: ByTile<u64>,
    pub received: ByTile<u64>,
    /// Of those, what a tile takes together with its partner, through both of their ports.
    pub paired: ByTile<u64>,
    /// The most tile numbers that a message passes within an IPU.
    pub farthest: u32,
    /// IPUs form a ring. These are the bytes that leave each for the next, and for the one before.
    links: Vec<[u64; 2]>,
    hops: u32,
}

impl Phase {
    pub fn new(target: &Target, tiles: Range<u32>) -> Self {
        let zeros = ByTile::new(tiles, |_| 0);
        let links = vec![[0; 2]; target.ipus() as usize];
        Self {
            sent: zeros.clone(),
            received: zeros.clone(),
            paired: zeros,
            farthest: 0,
            links,
            hops: 0,
        }
    }

    /// Sends bytes from one IPU to another, the shorter way round.
    pub fn cross(&mut self, from: u32, to: u32, bytes: u64) {
        let ipus = self.links.len() as u32;
        let ahead = (to + ipus - from) % ipus;
        let goes_back = 2 * ahead > ipus;
        let (hops, step) = if goes_back { (ipus - ahead, ipus - 1) } else { (ahead, 1) };
        for hop in 0..hops {
            self.links[((from + hop * step) % ipus) as usize][usize::from(goes_back)] += bytes;
        }
        self.hops = self.hops.max(hops);
    }

    pub fn cycles(&self, target: &Target) -> Cycles {
        let listening =
            self.received.all.iter().zip(&self.paired.all).map(|(all, paired)| all - paired / 2);
        let busiest = listening.chain(self.sent.all.iter().copied()).max().unwrap_or(0);
        if busiest == 0 {
            return Cycles::default();
        }
        let chip = target.chip();
        let at_ports = busiest.div_ceil(EXCHANGE_BYTES_PER_CYCLE);
        let Some(further_hops) = self.hops.checked_sub(1) else {
            let crossing = FARTHEST_MESSAGE_CYCLES - NEAREST_MESSAGE_CYCLES;
            let distance =
                crossing * u64::from(self.farthest.min(chip.tiles)) / u64::from(chip.tiles);
            let exchange = NEAREST_MESSAGE_CYCLES + distance + at_ports;
            return Cycles { compute: 0, sync: SYNC_CYCLES, exchange };
        };
        let latency = FIRST_HOP_SECONDS + f64::from(further_hops) * FURTHER_HOP_SECONDS;
        let linked = self.links.iter().flatten().copied().max().unwrap_or(0);
        let on_links = linked as f64 / LINK_BYTES_A_SECOND * chip.clock_hertz;
        Cycles {
            compute: 0,
            sync: (latency * chip.clock_hertz) as u64,
            exchange: at_ports.max(on_links as u64),
        }
    }
}
