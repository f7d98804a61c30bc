#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot generate \"{function}\": {problem}")]
pub struct Error {
    /// The query or mutation at fault.
    pub function: String,
    pub problem: Problem,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("table \"{0}\" does not sync")]
    UnknownTable(String),
    #[error("column \"{0}\" does not sync")]
    UnknownColumn(String),
    #[error("it has no parameter ${}", .0 + 1)]
    UnknownParam(usize),
    #[error("it holds an expression that only the server can evaluate")]
    ServerOnly,
    #[error("it is accepted, so it must be safe offline, and a thin client stores nothing: {0}, or leave out --thin")]
    NotThin(&'static str),
}

impl Problem {
    pub(crate) fn within(self, function: &str) -> Error {
        Error { function: function.into(), problem: self }
    }
}
