//! Where a write takes its rows from: `VALUES`, or the `unnest` of array parameters.

use pgrx::pg_sys::CmdType;
use shiprel::Expr;
use shiprel::value::Type;

use crate::catalog::Catalog;
use crate::compile::ast::analyzer::type_of;
use crate::compile::ast::{EntryRef, FuncExpr, FunctionEntry, Node, Query, SubqueryEntry, ValuesEntry};
use crate::compile::expr::scalar::{Binding, Name, Scalars};
use crate::pg::problem::{Outcome, unsupported};

#[derive(Default)]
pub struct RowSource<'a> {
    /// The arrays that it runs over.
    pub each: Vec<Expr>,
    /// The variables that stand for their elements.
    pub items: Vec<Binding>,
    /// What an insert's target list refers to, for each row that is written out.
    pub rows: Vec<Vec<&'a Node>>,
}

impl<'a> RowSource<'a> {
    pub fn of(catalog: &Catalog, statement: &'a Query) -> Outcome<Self> {
        let Some((place, entry)) = only_entry(statement)? else { return Ok(Self::default()) };
        let inserts = statement.command() == CmdType::CMD_INSERT;
        if inserts && let Some(values) = entry.get::<ValuesEntry>() {
            return Ok(Self { rows: values.rows(), ..Self::default() });
        }
        if !inserts {
            return Self::of_entry(catalog, place, entry);
        }
        let Some(select) = entry.get().map(SubqueryEntry::query) else {
            unsupported!("it takes rows from neither VALUES nor a SELECT"; ARRAYS);
        };
        let from = only_entry(select)?;
        let order = (!select.order_by().is_empty()).then_some("ORDER BY");
        let distinct = (!select.distinct().is_empty()).then_some("DISTINCT");
        let filter = select.join_tree().condition().map(|_| "WHERE");
        // With no `FROM`, calls of `unnest` in the list run side by side, just as they would there.
        let rest = if from.is_none() { &select.ignoring_set_returning_targets() } else { select };
        if let Some(clause) = rest.reshaping_clause().or(order).or(distinct).or(filter) {
            unsupported!("it takes rows from a SELECT with {clause}"; ARRAYS);
        }
        let mut source = from.map_or(Ok(Self::default()), |(place, entry)| Self::of_entry(catalog, place, entry))?;
        for call in select.targets().into_iter().flat_map(Node::descendants) {
            if let Some(array) = unnested(catalog, call) {
                source.add(catalog, array, Name::Call(call.clone()))?;
            }
        }
        Ok(Self { rows: vec![select.targets()], ..source })
    }

    fn of_entry(catalog: &Catalog, place: i64, entry: &Node) -> Outcome<Self> {
        let entry = entry.get::<FunctionEntry>().filter(|entry| !entry.has_ordinality());
        let calls = entry.and_then(|entry| {
            let plain = entry.functions().into_iter().map(|function| {
                let call = function.call();
                Some((call, unnested(catalog, call).filter(|_| function.column_count() == 1)?))
            });
            plain.collect::<Option<Vec<_>>>()
        });
        let Some(calls) = calls else {
            unsupported!("it takes rows from a SELECT, FROM or USING clause that is not a plain unnest()"; ARRAYS);
        };
        let mut source = Self::default();
        for ((call, array), number) in calls.into_iter().zip(1..) {
            source.add(catalog, array, Name::Variable { place, number, type_oid: type_of(call) })?;
        }
        Ok(source)
    }

    fn add(&mut self, catalog: &Catalog, array: &Node, name: Name) -> Outcome<()> {
        let array @ Expr::Param(_) = Scalars::without_row(catalog).translate(array)? else {
            unsupported!("it unnests an array that is not a parameter"; ARRAYS);
        };
        self.items.push(Binding { name, value: Expr::Item(self.each.len()) });
        self.each.push(array);
        Ok(())
    }
}

const ARRAYS: &str = "To write many rows, take them straight from unnest() of array parameters.";

/// What a query reads besides its own target, and the place of that in its range table.
fn only_entry(query: &Query) -> Outcome<Option<(i64, &Node)>> {
    let mut places: Vec<_> =
        query.join_tree().items().into_iter().map(|item| item.get().map(EntryRef::place)).collect();
    places.retain(|place| *place != Some(query.result_place()));
    match places[..] {
        [] => Ok(None),
        [Some(place)] => Ok(Some((place, query.entry(place)))),
        _ => unsupported!("it takes rows from a join"; ARRAYS),
    }
}

/// The array, if `node` is a call of `unnest` on one.
fn unnested<'a>(catalog: &Catalog, node: &'a Node) -> Option<&'a Node> {
    let call = node.get::<FuncExpr>()?;
    let function = catalog.function(call.function());
    let array = call.arguments().pop().filter(|_| function.is_builtin && function.name == "unnest")?;
    matches!(catalog.type_of(type_of(array), -1), Type::Array(_)).then_some(array)
}
