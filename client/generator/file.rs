/// One file of the generated client.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// Relative to the output folder, with `/` between its parts.
    pub path: String,
    pub contents: String,
}

/// How each generated module begins, and so what tells it from a user's own file.
pub const MARK: &str = "// Written by `ship generate";

impl File {
    /// A module that is made from the declarations.
    pub(crate) fn module(path: &str, code: &str) -> Self {
        let contents = format!("{MARK}`. Change the declarations in SQL, then run it again.\n{code}");
        Self { path: path.into(), contents }
    }
}
