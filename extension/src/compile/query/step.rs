//! A step of an `include` path that names a function, which takes the earlier row and gives rows of a table.

use pgrx::pg_sys::{self, Oid};
use shiprel::Value;
use shiprel::expr::Comparison;

use super::body::{gives_rows, only_select};
use super::columns::check_link;
use super::filter::Joins;
use super::window;
use crate::catalog::Catalog;
use crate::catalog::declaration::Declaration;
use crate::catalog::table::Table;
use crate::compile::access::source::Source;
use crate::compile::ast::{FieldSelect, Node, Var};
use crate::compile::expr::scalar::Scalars;
use crate::compile::function::signature::{Signature, parameters};
use crate::pg::oid::{Id, oids};
use crate::pg::problem::{Outcome, Problem, unsupported};
use crate::pg::select::select;

pub struct FunctionStep {
    pub rows: Source,
    /// The column of the earlier row, and the column of `rows` that must equal it.
    pub on: (String, String),
    pub is_many: bool,
}

/// The function of that name, on the declaration's `search_path`, whose first parameter is a row of `from`.
pub fn find(declaration: &Declaration, from: &Table, name: &str) -> Option<Oid> {
    let found = oids(select!(
        "SELECT to_json(proc.oid) FROM ship.functions, unnest(search_path) WITH ORDINALITY path (space, place),
           pg_namespace, pg_proc proc, pg_class
         WHERE (purpose, name) = ('live', $1) AND nspname = space::name AND pg_class.oid = $2
           AND (proname, pronamespace, proargtypes[0]) = ($3::name, pg_namespace.oid, reltype)
         ORDER BY place, pronargs, proc.oid",
        declaration.name.as_str(),
        from.oid.0,
        name
    ));
    found.first().copied()
}

pub fn compile(catalog: &Catalog, declaration: &Declaration, from: &Table, function: Oid) -> Outcome<FunctionStep> {
    let signature = Signature::with_any_result(catalog, function, &declaration.search_path)?;
    let query = catalog.function(declaration.function.0);
    let (params, _) = parameters(catalog, &query)?;

    // The earlier row takes the first position that the query's own parameters leave free.
    let parent = params.len();
    // SAFETY: a catalog lookup.
    let parameter = |position, Id(ty)| Node::of_parameter(position, ty, unsafe { pg_sys::get_typcollation(ty) });
    let (types, defaults) = (&signature.function.types, signature.function.defaults()?);
    let mut values = vec![parameter(parent, types[0])];
    for (position, own) in signature.params.iter().enumerate().skip(1) {
        let default = (position + defaults.len()).checked_sub(types.len());
        values.push(match params.iter().position(|param| param.name == own.name) {
            Some(at) if query.types[at] != types[position] => {
                unsupported!("parameter \"{}\" has another type in the query", own.name; "Give both the same type.")
            }
            Some(at) if signature.function.is_strict && params[at].default == Some(Value::Null) => {
                unsupported!("it is STRICT, and parameter \"{}\" may be null", own.name; "Remove STRICT.")
            }
            Some(at) => parameter(at, types[position]),
            None if let Some(default) = default => defaults[default].without_domain().clone(),
            None => unsupported!("nothing gives parameter \"{}\" a value", own.name;
                "Give it a default, or give the query a parameter of that name."),
        });
    }
    let select = only_select(catalog, &signature)?.with_parameters(&values.iter().map(Some).collect::<Vec<_>>());
    window::check_clauses(&select)?;

    let mut joins = Joins::of(catalog, &select)?;
    let links = joins.take(|term| term.descendants().into_iter().any(|part| part.parameter() == Some(parent)));
    let (rows, place) = joins.rows(&select, !select.distinct().is_empty())?;
    let mut rows = rows.without_trash();
    if !gives_rows(&select, signature.function.result.0, &rows.table) {
        unsupported!("it does not return whole rows of table \"{}\"", rows.table.name);
    }
    let link = if let [link] = links[..] { linked_columns(catalog, link, parent, place) } else { None };
    let (ours, theirs) = link.ok_or_else(|| {
        Problem::unsupported("it is not tied to the row that it takes by exactly one equality of columns")
            .hint("Write it as in WHERE issue_id = issue.id.")
    })?;
    let (ours, theirs) = (from.column(ours)?, rows.table.column(theirs)?);
    check_link(from, ours)?;
    check_link(&rows.table, theirs)?;
    let (on, is_many) = ((ours.name.clone(), theirs.name.clone()), signature.function.returns_set);
    window::sort(catalog, &mut rows, &select)?;
    rows.limit = window::limit(catalog, &rows, &select, &params, Some(&on.1))?;
    if !is_many && rows.limit.is_none() {
        rows.limit = window::first_row(catalog, &rows, Some(&on.1));
    }
    Ok(FunctionStep { rows, on, is_many })
}

/// The numbers of the two columns in `parent.ours = theirs`, where `theirs` is of the table at `place`.
fn linked_columns(catalog: &Catalog, term: &Node, parent: usize, place: i64) -> Option<(i64, i64)> {
    let (left, how, right) = Scalars::without_row(catalog).operands(term.get()?).ok()?;
    let pair = |ours: &Node, theirs: &Node| {
        let ours = ours.without_relabel().get::<FieldSelect>().filter(|it| it.operand().parameter() == Some(parent))?;
        Some((ours.number(), theirs.without_relabel().get::<Var>().filter(|var| var.place() == place)?.number()))
    };
    pair(left, right).or_else(|| pair(right, left)).filter(|_| how == Comparison::Eq)
}
