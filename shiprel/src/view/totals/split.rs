//! Divides a selection whose policy names the user into a part that all users have, and parts that an index finds.

use serde::{Deserialize, Serialize};

use crate::expr::Filter;
use crate::view::Part;
use crate::{Expr, Value};

/// For a filter `rest AND (common OR personal OR …)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Split {
    /// `rest AND common`.
    pub(super) common_filter: Filter,
    /// The common one, and then one for each personal choice.
    pub(super) parts: Vec<Part>,
}

/// What it is to compare a cell with some values.
#[derive(Clone, Copy, PartialEq)]
pub enum Equality {
    /// The value is the user's id, and an index finds it.
    Personal,
    Common,
    /// It cannot be asked of Postgres.
    Unsupported,
}

type Judge<'a> = &'a dyn Fn(usize, &[Value]) -> Equality;

impl Split {
    pub fn of(filter: &Filter, judge: Judge) -> Option<Self> {
        let mut terms = operands(filter.expr(), |expr| if let Expr::And(terms) = expr { Some(terms) } else { None });
        let (at, common, personal) = terms.iter().enumerate().find_map(|(at, term)| {
            let choices = operands(term, |expr| if let Expr::Or(choices) = expr { Some(choices) } else { None });
            let is_personal = |choice: &Expr| equality(choice, judge) == Some(Equality::Personal);
            let (personal, common): (Vec<_>, Vec<_>) = choices.into_iter().partition(is_personal);
            let fits = !personal.is_empty() && !common.is_empty() && common.iter().all(|it| is_common(it, judge));
            fits.then_some((at, Expr::Or(common), personal))
        })?;
        terms[at] = common.clone();
        let common_filter = Filter::bind(&Expr::And(terms), &mut Expr::clone);
        let conditions = [vec![common], personal].concat();
        let part =
            |(at, condition): (usize, &Expr)| Part { condition: condition.clone(), earlier: conditions[..at].to_vec() };
        Some(Self { common_filter, parts: conditions.iter().enumerate().map(part).collect() })
    }
}

/// The operands of a nest of one operator.
fn operands(expr: &Expr, inner: fn(&Expr) -> Option<&Vec<Expr>>) -> Vec<Expr> {
    inner(expr).map_or_else(|| vec![expr.clone()], |all| all.iter().flat_map(|it| operands(it, inner)).collect())
}

fn equality(expr: &Expr, judge: Judge) -> Option<Equality> {
    let Expr::OneOf(needle, values) = expr else { return None };
    if let Expr::Cell(cell) = **needle { Some(judge(cell, values)) } else { None }
}

fn is_common(expr: &Expr, judge: Judge) -> bool {
    match expr {
        Expr::Cell(_) => true,
        Expr::And(_) | Expr::Or(_) | Expr::Not(_) | Expr::IsNull(_) => {
            expr.children().into_iter().all(|child| is_common(child, judge))
        }
        _ => equality(expr, judge) == Some(Equality::Common),
    }
}
