//! A declared function whose body is one `SELECT`, which is what the strategies other than `refresh` compile.

use pgrx::pg_sys::{CmdType, Oid};
use shiprel::manifest::{Param, Returns};

use crate::catalog::Catalog;
use crate::catalog::declaration::Declaration;
use crate::catalog::table::Table;
use crate::compile::ast::{Node, OpExpr, Query, RelationEntry, Var};
use crate::compile::expr::scalar::hidden_parameter;
use crate::compile::function::call::Callable;
use crate::compile::function::signature::Signature;
use crate::pg::problem::{Outcome, unsupported};
use crate::pg::select::{holds, select};

pub struct Body {
    pub name: String,
    pub params: Vec<Param>,
    pub select: Query,
    pub returns: Returns,
    /// The type that the function returns.
    pub result: Oid,
}

impl Body {
    pub fn of(catalog: &Catalog, declaration: &Declaration) -> Outcome<Self> {
        let signature = Signature::with_any_result(catalog, declaration.function.0, &declaration.search_path)?;
        let (select, returns) = (only_select(catalog, &signature)?, Callable::compile(catalog, declaration)?.returns);
        let Signature { function, params, .. } = signature;
        Ok(Self { name: declaration.name.clone(), params, select, returns, result: function.result.0 })
    }

    pub fn has_totals(&self) -> bool {
        self.select.has_aggregates() || !self.select.group_by().is_empty() || self.select.having().is_some()
    }
}

pub fn only_select(catalog: &Catalog, signature: &Signature) -> Outcome<Query> {
    match &signature.statements[..] {
        [select] if select.command() == CmdType::CMD_SELECT => {
            let queries = select.descendants().into_iter().filter_map(Node::get::<Query>);
            queries.into_iter().try_for_each(|query| check_names(catalog, query, &signature.params))?;
            Ok(select.without_group_entry())
        }
        _ => unsupported!("its body is not one SELECT"),
    }
}

/// Whether a function with this body and result gives whole rows of the table.
pub fn gives_rows(select: &Query, result: Oid, table: &Table) -> bool {
    let number = |target: &&Node| target.get().map(Var::number);
    let numbers = select.targets().iter().map(number).collect::<Option<Vec<_>>>().unwrap_or_default();
    let all: Vec<_> = table.columns.iter().map(|column| column.number).collect();
    // `BEGIN ATOMIC` expands `*` once, so columns that were added since are missing from the end.
    (numbers == [0] || (!numbers.is_empty() && all.starts_with(&numbers)))
        && holds(select!("SELECT to_json(reltype = $2) FROM pg_class WHERE oid = $1", table.oid.0, result))
}

/// `WHERE id = id` holds for every row, under any strategy.
fn check_names(catalog: &Catalog, query: &Query, params: &[Param]) -> Outcome<()> {
    let column = |node: &Node| {
        let var = node.without_relabel().get::<Var>().filter(|var| var.levels_up() == 0)?;
        Some((var.place(), var.number()))
    };
    let mut pending = vec![&**query.join_tree()];
    while let Some(term) = pending.pop() {
        pending.extend(term.children().into_iter().filter(|child| !child.is::<Query>()));
        if let Some(&[left, right]) = term.get().map(OpExpr::arguments).as_deref()
            && let Some((place, number)) = column(left).filter(|left| column(right) == Some(*left))
            && let Some(entry) = query.entry(place).get::<RelationEntry>()
            && let Ok(found) = catalog.table(entry.relation()).column(number)
            && params.iter().any(|param| param.name == found.name)
        {
            return Err(hidden_parameter(&found.name, "compared with"));
        }
    }
    Ok(())
}
