//! An SQL function as a live query, by the cheapest strategy that fits it.

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use shiprel::manifest::{self, Include, Room, Strategy};

use super::body::Body;
use super::include::{self, Steps};
use super::room;
use super::rows::{self, Rows};
use crate::catalog::Catalog;
use crate::catalog::declaration::Declaration;
use crate::compile::access::source::Source;
use crate::compile::function::parameter::Parameter;
use crate::compile::function::signature::parameters;
use crate::compile::table::Needs;
use crate::pg::oid::oids;
use crate::pg::problem::{Outcome, Problem, unsupported};
use crate::pg::select::select;

pub struct Live {
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub form: Form,
    pub includes: Vec<Include>,
    /// One for each of the includes.
    pub included: Vec<Source>,
    /// Present if it was declared with `ship.presence`.
    pub room: Option<Room>,
    /// Why no cheaper strategy fits, as sentences.
    pub reasons: Vec<String>,
    pub query: manifest::Query,
    pub own: Source,
}

pub enum Form {
    Rows(Box<Rows>),
}

impl Live {
    pub fn of(catalog: &Catalog, declaration: &Declaration) -> Outcome<Self> {
        let name = &declaration.name;
        let live = Self::compile(catalog, declaration)
            .map_err(|problem| problem.within(format!("function \"{name}\" cannot be a live query")))?;
        match declaration.option::<Strategy>("strategy") {
            Some(pinned) if pinned < live.strategy() => {
                let message = format!("live query \"{name}\" cannot have the strategy {}", pinned.name());
                let hint = format!("Declare it with strategy => '{}', or with no strategy.", live.strategy().name());
                let problem = Problem::new(PgSqlErrorCode::ERRCODE_INVALID_FUNCTION_DEFINITION, message);
                Err(problem.detail(live.reasons.join("\n")).hint(hint))
            }
            _ => Ok(live),
        }
    }

    pub fn strategy(&self) -> Strategy {
        match &self.form {
            Form::Rows(rows) => rows.query.strategy(),
        }
    }

    /// The rows that it gives or counts, unless Postgres runs it again.
    pub fn own(&self) -> Option<&Source> {
        match &self.form {
            Form::Rows(rows) => Some(&rows.own),
        }
    }

    /// What must be captured for it, beyond what syncs.
    pub fn needs(&self, _catalog: &Catalog) -> Outcome<Needs> {
        Ok(Needs::new())
    }

    /// The tables that it names.
    pub fn tables(&self) -> Vec<Oid> {
        self.sources().flat_map(Source::sources).map(|source| source.table.oid.0).collect()
    }

    fn sources(&self) -> impl Iterator<Item = &Source> {
        self.own().into_iter().chain(&self.included)
    }

    fn compile(catalog: &Catalog, declaration: &Declaration) -> Outcome<Self> {
        let function = catalog.function(declaration.function.0);
        check_result(catalog, function.result.0)?;
        let room = room::of(catalog, declaration, !function.returns_set)?;
        let (form, Steps { includes, included }) = incremental(catalog, declaration, room.is_some())?;
        let Form::Rows(rows) = &form;
        let (query, own) = (rows.query.clone(), rows.own.clone());
        let (name, (_, parameters)) = (declaration.name.clone(), parameters(catalog, &function)?);
        let mut live = Self { name, parameters, form, includes, included, room, reasons: Vec::new(), query, own };
        live.reasons = live.explain();
        Ok(live)
    }

    fn explain(&self) -> Vec<String> {
        let own = self.own().and_then(|own| own.limit.as_ref()).map(|_| "It gives only its first rows.".to_owned());
        let steps = self.includes.iter().filter(|step| step.limit.is_some());
        own.into_iter()
            .chain(steps.map(|step| format!("Include \"{}\" gives only its first rows.", step.path)))
            .collect()
    }
}

/// By a strategy that follows each commit without running the query again.
fn incremental(catalog: &Catalog, declaration: &Declaration, is_room: bool) -> Outcome<(Form, Steps)> {
    let body = Body::of(catalog, declaration)?;
    if body.has_totals() && !include::paths(declaration).is_empty() {
        unsupported!("it has both totals and includes");
    }
    let (rows, steps) = rows::compile(catalog, declaration, &body, is_room)?;
    if is_room && rows.own.needs_view() {
        unsupported!("it has a LIMIT or filters by another table, and a room is one row"; "Select the row by its key.");
    }
    Ok((Form::Rows(rows.into()), steps))
}

/// A table's rows reach clients only as `ship.sync` has allowed, under any strategy.
fn check_result(catalog: &Catalog, result: Oid) -> Outcome<()> {
    let tables = oids(select!(
        "SELECT to_json(typrelid) FROM pg_type JOIN pg_class ON pg_class.oid = typrelid
         WHERE pg_type.oid = $1 AND relkind IN ('r', 'p')",
        result
    ));
    tables.into_iter().try_for_each(|table| catalog.table(table).synced_columns().map(drop))
}
