//! The only way from Postgres's text to a tree.

use pgrx::PgSqlErrorCode;

use super::nodes::{NodeKind, OTHER_TAGS, Query};
use super::text::{Field, MAX_DEPTH, Node, Unreadable};
use crate::pg::problem::{Outcome, Problem};

impl Node {
    /// The nodes in `text`, which is one node or lists of them.
    pub fn read_all(text: &str) -> Outcome<Vec<Self>> {
        let field = Field::parse(text).map_err(|why| match why {
            Unreadable::TooDeep => {
                let message = format!("an expression is nested more than {MAX_DEPTH} levels deep");
                Problem::new(PgSqlErrorCode::ERRCODE_STATEMENT_TOO_COMPLEX, message)
            }
            Unreadable::Malformed => unknown_form(),
        })?;
        field.nodes().into_iter().flat_map(Self::descendants).try_for_each(check)?;
        Ok(field.nodes().into_iter().cloned().collect())
    }

    pub fn read(text: &str) -> Outcome<Self> {
        Self::read_all(text)?.pop().ok_or_else(unknown_form)
    }
}

impl Query {
    pub fn read_all(text: &str) -> Outcome<Vec<Self>> {
        Node::read_all(text)?.into_iter().map(Self::checked).collect()
    }

    pub fn read(text: &str) -> Outcome<Self> {
        Self::checked(Node::read(text)?)
    }

    fn checked(node: Node) -> Outcome<Self> {
        if node.is::<Self>() { Ok(Self(node)) } else { Err(unknown_form()) }
    }
}

fn check(node: &Node) -> Outcome<()> {
    let tag = node.tag.as_str();
    if matches!(node.kind(), NodeKind::Other) && !OTHER_TAGS.contains(&tag) {
        return Err(unknown_form().detail(format!("It has a node of kind {tag}.")));
    }
    match node.read_fields().into_iter().find(|(_, is_readable)| !is_readable) {
        Some((field, _)) => {
            Err(unknown_form().detail(format!("Field {field} of its {tag} is missing or has changed.")))
        }
        None => Ok(()),
    }
}

fn unknown_form() -> Problem {
    Problem::unsupported("Postgres stores an expression in a form that is not known")
}
