//! `LIMIT`s, and the parameters that page through them.

use std::collections::BTreeSet;

use shiprel::Expr;
use shiprel::manifest::{Include, Param, Related};

use crate::Problem;
use crate::syntax::{self, literal, string};

pub fn property(limit: Option<&Expr>, params: &[Param]) -> Result<Option<String>, Problem> {
    let code = match limit {
        None => return Ok(None),
        Some(Expr::Const(count)) if count.is_null() => "Infinity".into(),
        Some(Expr::Const(count)) => literal(count).trim_end_matches('n').into(),
        Some(Expr::Param(at)) => string(&params.get(*at).ok_or(Problem::UnknownParam(*at))?.name),
        Some(_) => return Err(Problem::ServerOnly),
    };
    Ok(Some(syntax::property("limit", &code)))
}

/// The positions of the parameters that are `own` or a step's limit, and that neither `read` nor a step's filter has.
pub fn paged(own: Option<&Expr>, read: Vec<&Expr>, steps: &[Include]) -> BTreeSet<usize> {
    let limits = own.into_iter().chain(steps.iter().filter_map(|step| step.limit.as_ref()));
    let read: Vec<_> =
        read.into_iter().chain(steps.iter().flat_map(|it| predicates(&it.predicate, &it.related))).collect();
    let is_read = |limit: &Expr| read.iter().any(|predicate| predicate.contains(|part| part == limit));
    let position = |limit: &Expr| if let Expr::Param(at) = limit { Some(*at) } else { None };
    limits.filter(|limit| !is_read(limit)).filter_map(position).collect()
}

/// A predicate, and those of its related rows at any depth.
pub fn predicates<'a>(own: &'a Expr, related: &'a [Related]) -> Vec<&'a Expr> {
    [own].into_iter().chain(related.iter().flat_map(|term| predicates(&term.predicate, &term.related))).collect()
}
