//! Where a write takes its rows from: `VALUES`, or the `unnest` of array parameters.

use pgrx::pg_sys::{CmdType, RTEKind};
use shiprel::Expr;
use shiprel::value::Type;

use super::analyzer::type_of;
use super::catalog::{Catalog, Function};
use super::problem::{Outcome, unsupported};
use super::scalar::{Binding, Name, Scalars};
use super::tree::{Field, Node};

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
            return Self::of_entry(catalog, place, entry);
        }
        let select = entry.child("subquery");
        let from = only_entry(select)?;
        let clauses = [("sortClause", "ORDER BY"), ("distinctClause", "DISTINCT")];
        let clause = clauses.into_iter().find(|(field, _)| select.has(field)).map(|(_, clause)| clause);
        let filter = select.child("jointree").has("quals").then_some("WHERE");
        // With no `FROM`, calls of `unnest` in the list run side by side, just as they would there.
        let rest = if from.is_none() { &select.clone().with("hasTargetSRFs", Field::Absent) } else { select };
        if let Some(clause) = rest.reshaping_clause().or(clause).or(filter) {
            unsupported!("it takes rows from a SELECT with {clause}"; ARRAYS);
        }
        let mut source = from.map_or(Ok(Self::default()), |(place, entry)| Self::of_entry(catalog, place, entry))?;
        for call in select.targets().into_iter().flat_map(Node::descendants).filter(|node| is_unnest(catalog, node)) {
            source.add(catalog, call, Name::Call(call.clone()))?;
        }
        Ok(Self { rows: vec![select.targets()], ..source })
    }

    fn of_entry(catalog: &Catalog, place: i64, entry: &Node) -> Outcome<Self> {
        let functions = entry.list("functions");
        let is_plain =
            |function: &&Node| function.int("funccolcount") == 1 && is_unnest(catalog, function.child("funcexpr"));
        if !entry.is("rtekind", RTEKind::RTE_FUNCTION) || entry.has("funcordinality") || !functions.iter().all(is_plain)
        {
            unsupported!("it takes rows from a SELECT, FROM or USING clause that is not a plain unnest()"; ARRAYS);
        }
        let mut source = Self::default();
        for (call, number) in functions.iter().map(|function| function.child("funcexpr")).zip(1..) {
            source.add(catalog, call, Name::Variable { place, number, type_oid: type_of(call) })?;
        }
        Ok(source)
    }

    fn add(&mut self, catalog: &Catalog, unnest: &Node, name: Name) -> Outcome<()> {
        let array @ Expr::Param(_) = Scalars::without_row(catalog).translate(unnest.child("args"))? else {
            unsupported!("it unnests an array that is not a parameter"; ARRAYS);
        };
        self.items.push(Binding { name, value: Expr::Item(self.each.len()) });
        self.each.push(array);
        Ok(())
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

fn is_unnest(catalog: &Catalog, node: &Node) -> bool {
    let is_named = |function: &Function| function.is_builtin && function.name == "unnest";
    node.tag() == "FUNCEXPR"
        && is_named(&catalog.function(node.oid("funcid")))
        && matches!(catalog.type_of(type_of(node.child("args")), -1), Type::Array(_))
}
