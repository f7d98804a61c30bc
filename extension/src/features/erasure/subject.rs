//! The person, or the row, that personal data is about.

/// Whom a value is about.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Subject {
    /// A row of `ship.subjects`.
    pub subjects: i32,
    /// The value of that column, as Postgres prints it.
    pub name: String,
}
