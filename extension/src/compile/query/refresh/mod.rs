//! Any read-only function as a live query that Postgres runs again.
//!
//! `result` makes its statement, `sources` finds what that reads, `level` narrows which rows matter, and `plan` adds
//! one role's access.

mod clock;
mod columns;
mod functions;
mod level;
pub mod plan;
mod result;
mod sources;
mod steps;
mod trash;

use std::rc::Rc;

use pgrx::pg_sys::{self, Oid};
use shiprel::Expr;
use shiprel::manifest::{Field, Refreshed};

pub use self::clock::{Deadline, NEXT_HOUR};
use self::result::Layout;
use self::sources::{Options, Place, Sources, Walker};
pub use self::steps::StepRead;
use super::include::Steps;
use crate::catalog::Catalog;
use crate::catalog::declaration::Declaration;
use crate::catalog::table::Table;
use crate::compile::access::source::Source;
use crate::compile::ast::{Query, analyzer};
use crate::compile::function::call::Callable;
use crate::compile::function::parameter::Parameter;
use crate::pg::problem::{Outcome, unsupported};

/// What each row has on the wire after its fields.
pub const ADDED_COLUMNS: [&str; 2] = ["$id", "$rank"];

pub struct Rerunnable {
    pub query: Refreshed,
    /// Present if its rows are a synced table's.
    pub table: Option<Rc<Table>>,
    pub steps: Steps,
    run: Run,
    parameters: Vec<Parameter>,
    sources: Sources,
    every_ms: Option<u64>,
}

/// How to get a query's own rows.
pub struct Run {
    pub sql: String,
    /// That, analysed, and without trashed rows.
    pub tree: Query,
    pub search_path: String,
    /// The cells that tell rows apart, if any are known to. With none, there is one row at most.
    pub key: Option<Vec<usize>>,
    /// A call of a function that finds no row gives a row of nulls.
    pub is_call_for_one: bool,
}

impl Rerunnable {
    pub fn of(catalog: &Catalog, declaration: &Declaration) -> Outcome<Self> {
        let function = catalog.function(declaration.function.0);
        let callable = Callable::compile(catalog, declaration)?;
        if callable.returns.columns.is_empty() || function.result.0 == pg_sys::VOIDOID {
            unsupported!("it returns nothing");
        }
        let every_ms = declaration.option::<u64>("every_ms");
        let options =
            Options { has_timer: every_ms.is_some(), is_definer: declaration.option("security_definer") == Some(true) };
        let mut walker = Walker::new(catalog, options, function.owner.0);
        if function.is_definer {
            walker.check_definer("it is SECURITY DEFINER")?;
        }
        let analyse = |sql: &str| {
            analyzer::statements(function.oid.0, sql, function.owner.0, "pg_catalog, pg_temp")
                .map(|mut all| all.remove(0))
        };

        let (layout, is_one, is_scalar) =
            (Layout::of(catalog, &function), !function.returns_set, callable.returns.is_scalar);
        let body = result::only_select(&function, &declaration.search_path)?;
        let has_stored_rows = !options.is_definer
            && body.as_ref().is_some_and(|body| layout.has_stored_rows(catalog, body, function.result.0, is_scalar));
        let inlined = body.as_ref().and_then(|body| layout.inlining(catalog, body, function.result.0, is_scalar));
        let inlined = inlined.map(|sql| if is_one { format!("{sql} LIMIT 1") } else { sql });
        let described = inlined.as_deref().map(analyse).transpose()?;
        let runnable = inlined.zip(described.as_ref()).filter(|_| result::is_inlinable(&function, &callable));
        let is_call = runnable.is_none();
        let (sql, tree) = match runnable {
            Some((sql, tree)) => (sql, trash::left_out(catalog, tree, analyse)?),
            None => (layout.calling(&callable), analyse(&layout.calling(&callable))?),
        };
        let search_path = function.search_path().unwrap_or(&declaration.search_path).to_owned();
        walker.query(&tree, None, &[], Place::outermost(&search_path))?;

        let described = described.as_ref().unwrap_or(&tree);
        let fields = fields(catalog, &layout, &callable, described)?;
        let steps = steps::resolve(catalog, declaration, layout.table.as_ref(), &fields, described)?;
        steps::walk(catalog, &mut walker, &steps, (&fields, &tree), &search_path, analyse)?;
        let key = match &layout.table {
            Some(table) => table.key.iter().map(|name| layout.names().position(|other| other == name)).collect(),
            None if is_one => Some(Vec::new()),
            None => columns::identifying(catalog, described),
        };
        let is_included = |position: &usize| {
            let sources = steps.included.iter().flat_map(Source::sources);
            let mut inputs = sources.flat_map(|source| source.limit.iter().chain([&source.predicate]));
            inputs.any(|input| input.contains(|part| *part == Expr::Param(*position)))
        };
        let query = Refreshed {
            name: declaration.name.clone(),
            params: callable.params,
            fields,
            table: layout.table.as_ref().map(|table| table.table_name()),
            has_stored_rows,
            collated: None,
            is_one,
            is_scalar,
            includes: steps.includes.clone(),
            limit: body.as_ref().filter(|_| !is_one).and_then(result::limit_parameter).filter(|at| !is_included(at)),
        };
        let run = Run { sql, tree, search_path, key, is_call_for_one: is_call && is_one };
        Ok(Self {
            query,
            table: layout.table,
            steps,
            run,
            parameters: callable.parameters,
            sources: walker.found,
            every_ms,
        })
    }

    /// The tables whose rows it gives.
    pub fn tables(&self) -> Vec<Oid> {
        self.table
            .iter()
            .chain(self.steps.included.iter().map(|source| &source.table))
            .map(|table| table.oid.0)
            .collect()
    }
}

fn fields(catalog: &Catalog, layout: &Layout, callable: &Callable, query: &Query) -> Outcome<Vec<Field>> {
    if let Some(name) = layout.names().find(|name| ADDED_COLUMNS.contains(name)) {
        unsupported!("it returns a column named \"{name}\", which is reserved"; "Rename the column.");
    }
    if let Some(table) = &layout.table {
        let columns = table.synced_columns()?.into_iter().map(|attribute| catalog.column(attribute));
        return Ok(columns
            .map(|column| Field { name: column.name, ty: column.ty, nullable: column.nullable })
            .collect());
    }
    let field = |(position, (name, ty)): (usize, &(String, _))| Field {
        name: name.clone(),
        ty: Clone::clone(ty),
        nullable: columns::is_nullable(catalog, &callable.params, query, position),
    };
    Ok(callable.returns.columns.iter().enumerate().map(field).collect())
}
