//! The largest inputs that are accepted. Anything larger is refused before it is allocated.

/// Elements in one tensor.
pub const ELEMENTS: usize = 1 << 30;
/// Bytes in one tensor.
pub const TENSOR_BYTES: u64 = 1 << 31;
/// Axes of one tensor.
pub const RANK: usize = 32;
/// Tiles over all IPUs.
pub const TILES: u32 = 1 << 18;
/// IPUs.
pub const IPUS: u32 = 256;
/// Micro-batches in a pipeline.
pub const MICRO_BATCHES: usize = 1 << 16;
/// Nodes in a graph, also after it has been repeated for each shard and replica.
pub const NODES: usize = 200_000;
/// Loops and branches within each other.
pub const NESTING: usize = 32;
/// Bytes of variables that are live on the host at one time.
pub const HOST_BYTES: u64 = if usize::BITS == 32 { 3 << 29 } else { 16 << 30 };

/// Refuses work that would hold more than [`HOST_BYTES`].
pub fn require_host_room(work: &str, bytes: u64) -> crate::diagnostic::Result<()> {
    let [needed, most] = [bytes, HOST_BYTES].map(crate::diagnostic::byte_size);
    let fault = error!("{work} takes {needed} on the host, which is past the limit of {most}");
    match usize::BITS {
        _ if bytes <= HOST_BYTES => Ok(()),
        32 => {
            Err(fault
                .with_hint("that is too much for a tab, so use the command: tilescope run MODEL"))
        }
        _ => Err(fault.with_hint("`tilescope plan` needs no values")),
    }
}
