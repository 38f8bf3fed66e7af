//! The numbers of steps and of nodes. Each has its own type, and lists that only it can index.

use core::fmt;
use core::ops::{Add, Range, Sub};
use typed_index_collections::TiVec;

/// One item for each step of a plan.
pub type ByStep<T> = TiVec<StepId, T>;
/// One item for each node of a graph.
pub type ByNode<T> = TiVec<NodeId, T>;

macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);

        impl $name {
            pub const FIRST: Self = Self(0);

            pub fn index(self) -> usize {
                self.0 as usize
            }

            /// Stable Rust cannot step through a range of a type of ours.
            pub fn each(
                range: Range<Self>,
            ) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator + Clone {
                (range.start.0..range.end.0).map(Self)
            }

            pub fn previous(self) -> Option<Self> {
                self.0.checked_sub(1).map(Self)
            }
        }

        impl From<usize> for $name {
            /// A number that is too large is past the end of every list.
            fn from(index: usize) -> Self {
                Self(index.try_into().unwrap_or(u32::MAX))
            }
        }

        impl From<$name> for usize {
            fn from(id: $name) -> Self {
                id.index()
            }
        }

        impl Add<usize> for $name {
            type Output = Self;

            fn add(self, distance: usize) -> Self {
                Self::from(self.index() + distance)
            }
        }

        impl Sub<usize> for $name {
            type Output = Self;

            fn sub(self, distance: usize) -> Self {
                Self::from(self.index() - distance)
            }
        }

        impl Sub for $name {
            type Output = usize;

            fn sub(self, earlier: Self) -> usize {
                self.index() - earlier.index()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    };
}

index_type! {
    /// A step's place in its plan.
    StepId
}

index_type! {
    /// A node's place in its graph. To the machine it only says whose a step or a variable is.
    NodeId
}
