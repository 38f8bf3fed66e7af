//! Why a run cannot go on.

/// Why a run stopped.
#[derive(Debug)]
pub struct Trouble {
    pub message: String,
    /// A member of the vertex, and the element of it that is nearest to the fault.
    pub element: Option<(usize, usize)>,
}

impl Trouble {
    #[cold]
    pub fn new(message: String) -> Box<Self> {
        Box::new(Self { message, element: None })
    }
}

pub type Checked<T> = Result<T, Box<Trouble>>;
