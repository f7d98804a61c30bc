//! An error as a value, with its detail and its hint: mostly, why something cannot be declared.

use pgrx::pg_sys::panic::ErrorReport;
use pgrx::{PgLogLevel, PgSqlErrorCode};
use shiprel::kinds::Proof;

pub type Outcome<T> = Result<T, Problem>;

#[derive(Clone, Debug)]
pub struct Problem {
    code: PgSqlErrorCode,
    message: String,
    detail: Option<String>,
    hint: Option<String>,
}

/// Returns a [`Problem`] for something that Postgres allows and we cannot follow.
macro_rules! unsupported {
    ($message:literal $(, $value:expr)* $(; $hint:expr)?) => {
        return Err($crate::pg::problem::Problem::unsupported(format!($message $(, $value)*))$(.hint($hint))?)
    };
}
pub(crate) use unsupported;

impl Problem {
    pub fn new(code: PgSqlErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), detail: None, hint: None }
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(PgSqlErrorCode::ERRCODE_FEATURE_NOT_SUPPORTED, message)
    }

    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }

    /// The first hint stays, since it was given closest to the cause.
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: self.hint.or_else(|| Some(hint.into())), ..self }
    }

    /// Adds a sentence to the hint.
    pub fn also_hint(self, more: &str) -> Self {
        Self { hint: Some(self.hint.map_or_else(|| more.to_owned(), |hint| format!("{hint} {more}"))), ..self }
    }

    pub fn with_hint_of(self, cause: &Self) -> Self {
        Self { hint: cause.hint.clone(), ..self }
    }

    /// Gives the proof's reasons as the detail, and what would remove them as the hint.
    pub fn with_proof(self, proof: &Proof) -> Self {
        proof.remedies.iter().fold(self.detail(proof.reasons.join("\n")), |problem, remedy| problem.also_hint(remedy))
    }

    pub fn has_hint(&self) -> bool {
        self.hint.is_some()
    }

    /// Whether Postgres allows it, and only we cannot follow.
    pub fn is_unsupported(&self) -> bool {
        self.code == PgSqlErrorCode::ERRCODE_FEATURE_NOT_SUPPORTED
    }

    /// Makes this problem the detail of a wider one.
    pub fn within(self, message: impl Into<String>) -> Self {
        Self { message: message.into(), detail: Some(self.sentences()), ..self }
    }

    /// The message and the detail, as sentences.
    pub fn sentences(&self) -> String {
        let mut letters = self.message.chars();
        let first = letters.next().unwrap_or(' ').to_ascii_uppercase();
        let detail = self.detail.as_ref().map(|detail| format!(" {detail}")).unwrap_or_default();
        format!("{first}{}.{detail}", letters.as_str())
    }

    /// The message, the detail and the hint, as sentences.
    pub fn explanation(&self) -> String {
        [self.sentences()].into_iter().chain(self.hint.clone()).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn report(self, level: PgLogLevel) {
        let mut report = ErrorReport::new(self.code, self.message, "ship_sync");
        if let Some(detail) = self.detail {
            report = report.set_detail(detail);
        }
        if let Some(hint) = self.hint {
            report = report.set_hint(hint);
        }
        report.report(level);
    }

    #[track_caller]
    pub fn raise(self) -> ! {
        self.report(PgLogLevel::ERROR);
        unreachable!("an ERROR does not return")
    }
}

/// Turns a [`Problem`] into an SQL error.
pub fn or_raise<T>(outcome: Outcome<T>) -> T {
    outcome.unwrap_or_else(|problem| problem.raise())
}
