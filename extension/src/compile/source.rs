//! Where a write takes its rows from: `VALUES`, or the `unnest` of array parameters.

use pgrx::pg_sys::{CmdType, RTEKind};
use shiprel::Expr;
use shiprel::manifest::Type;

use super::analyzer::type_of;
use super::catalog::Catalog;
use super::problem::{Outcome, unsupported};
use super::scalar::{Binding, Scalars};
use super::tree::Node;

#[derive(Default)]
pub struct Source<'a> {
    /// The arrays that it runs over.
    pub each: Vec<Expr>,
    /// The variables that stand for their elements.
    pub items: Vec<Binding>,
    /// What an insert's target list refers to, for each row that is written out.
    pub rows: Vec<Vec<&'a Node>>,
}

impl<'a> Source<'a> {
    pub fn of(catalog: &Catalog, statement: &'a Node) -> Outcome<Self> {
        let Some((place, entry)) = only_entry(statement)? else { return Ok(Self::default()) };
        let inserts = statement.is("commandType", CmdType::CMD_INSERT);
        if inserts && entry.is("rtekind", RTEKind::RTE_VALUES) {
            return Ok(Self { rows: entry.rows("values_lists"), ..Self::default() });
        }
        if !inserts {
            let (each, items) = unnested(catalog, place, entry)?;
            return Ok(Self { each, items, ..Self::default() });
        }
        let select = entry.child("subquery");
        let clauses = [("sortClause", "ORDER BY"), ("distinctClause", "DISTINCT")];
        let clause = clauses.into_iter().find(|(field, _)| select.has(field)).map(|(_, clause)| clause);
        let filter = select.child("jointree").has("quals").then_some("WHERE");
        if let Some(clause) = select.reshaping_clause().or(clause).or(filter) {
            unsupported!("it takes rows from a SELECT with {clause}"; ARRAYS);
        }
        let from = only_entry(select)?.map(|(place, entry)| unnested(catalog, place, entry)).transpose()?;
        let (each, items) = from.unwrap_or_default();
        Ok(Self { each, items, rows: vec![select.targets()] })
    }
}

const ARRAYS: &str = "To write many rows, take them straight from unnest() of array parameters.";

/// What a query reads besides its own target, and the place of that in its range table.
fn only_entry(query: &Node) -> Outcome<Option<(i64, &Node)>> {
    let is_target = |item: &&Node| item.tag() == "RANGETBLREF" && item.int("rtindex") == query.int("resultRelation");
    match query.child("jointree").list("fromlist").into_iter().filter(|item| !is_target(item)).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [item] if item.tag() == "RANGETBLREF" => {
            let place = item.int("rtindex");
            Ok(Some((place, query.list("rtable")[place as usize - 1])))
        }
        _ => unsupported!("it takes rows from a join"; ARRAYS),
    }
}

fn unnested(catalog: &Catalog, place: i64, entry: &Node) -> Outcome<(Vec<Expr>, Vec<Binding>)> {
    if !entry.is("rtekind", RTEKind::RTE_FUNCTION) || entry.has("funcordinality") {
        unsupported!("it takes rows from a SELECT, FROM or USING clause that is not a plain unnest()"; ARRAYS);
    }
    let (mut each, mut items) = (Vec::new(), Vec::new());
    for (position, function) in entry.list("functions").into_iter().enumerate() {
        let call = function.child("funcexpr");
        let is_unnest = call.tag() == "FUNCEXPR" && function.int("funccolcount") == 1 && {
            let function = catalog.function(call.oid("funcid"));
            function.is_builtin && function.name == "unnest"
        };
        if !is_unnest || !matches!(catalog.type_of(type_of(call.child("args")), -1), Type::Array(_)) {
            unsupported!("it takes rows from a function other than unnest() of an array of plain values"; ARRAYS);
        }
        match Scalars::without_row(catalog).translate(call.child("args"))? {
            array @ Expr::Param(_) => each.push(array),
            _ => unsupported!("it unnests an array that is not a parameter"; ARRAYS),
        }
        items.push(Binding {
            place,
            number: position as i64 + 1,
            type_oid: type_of(call),
            value: Expr::Item(position),
        });
    }
    Ok((each, items))
}
