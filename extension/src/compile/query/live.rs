//! An SQL function as a live query, by the cheapest strategy that fits it.

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use shiprel::manifest::{Include, Room, Strategy};

use super::aggregate::{self, Totals};
use super::body::Body;
use super::include::{self, Steps};
use super::refresh::Rerunnable;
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
    /// Why it has no cheaper strategy, as sentences.
    pub reasons: Vec<String>,
}

pub enum Form {
    Rows(Box<Rows>),
    Aggregate(Box<Totals>),
    Refresh(Box<Rerunnable>),
}

impl Live {
    pub fn of(catalog: &Catalog, declaration: &Declaration) -> Outcome<Self> {
        let (name, pinned) = (&declaration.name, declaration.option::<Strategy>("strategy"));
        let live = Self::compile(catalog, declaration, pinned)
            .map_err(|problem| problem.within(format!("function \"{name}\" cannot be a live query")))?;
        let Some(pinned) = pinned.filter(|pinned| *pinned < live.strategy()) else { return Ok(live) };
        let message = format!("live query \"{name}\" cannot have the strategy {}", pinned.name());
        let hint = format!("Declare it with strategy => '{}', or with no strategy.", live.strategy().name());
        let problem = Problem::new(PgSqlErrorCode::ERRCODE_INVALID_FUNCTION_DEFINITION, message);
        Err(problem.detail(live.reasons.join("\n")).hint(hint))
    }

    pub fn strategy(&self) -> Strategy {
        match &self.form {
            Form::Rows(rows) => rows.query.strategy(),
            Form::Aggregate(_) => Strategy::Aggregate,
            Form::Refresh(_) => Strategy::Refresh,
        }
    }

    /// The rows that it gives or counts, unless Postgres runs it again.
    pub fn own(&self) -> Option<&Source> {
        match &self.form {
            Form::Rows(rows) => Some(&rows.own),
            Form::Aggregate(totals) => Some(&totals.own),
            Form::Refresh(_) => None,
        }
    }

    /// What must be captured for it, beyond what syncs.
    pub fn needs(&self, catalog: &Catalog) -> Outcome<Needs> {
        let Form::Refresh(query) = &self.form else { return Ok(Needs::new()) };
        query.needs(catalog).map_err(|why| why.within(format!("function \"{}\" cannot be a live query", self.name)))
    }

    /// The tables without which it means nothing.
    pub fn tables(&self) -> Vec<Oid> {
        if let Form::Refresh(query) = &self.form {
            return query.tables();
        }
        let sources = self.own().into_iter().chain(&self.included).flat_map(Source::sources);
        sources.map(|source| source.table.oid.0).collect()
    }

    fn compile(catalog: &Catalog, declaration: &Declaration, pinned: Option<Strategy>) -> Outcome<Self> {
        let function = catalog.function(declaration.function.0);
        check_result(catalog, function.result.0)?;
        let room = room::of(catalog, declaration, !function.returns_set)?;
        let refreshed = |reason: String| {
            let query = Rerunnable::of(catalog, declaration)?;
            Ok((query.steps.clone(), Form::Refresh(query.into()), vec![reason]))
        };
        let (Steps { includes, included }, form, reasons) = match incremental(catalog, declaration, room.is_some()) {
            Err(problem) if room.is_some() || !problem.is_unsupported() => return Err(problem),
            Err(problem) => refreshed(problem.explanation())?,
            Ok(_) if pinned == Some(Strategy::Refresh) => refreshed("It is declared with this strategy.".to_owned())?,
            Ok(compiled) => compiled,
        };
        let (name, (_, parameters)) = (declaration.name.clone(), parameters(catalog, &function)?);
        Ok(Self { name, parameters, form, includes, included, room, reasons })
    }
}

/// By a strategy that follows each commit without running the query again, and the reasons why that is not `rows`.
fn incremental(catalog: &Catalog, declaration: &Declaration, is_room: bool) -> Outcome<(Steps, Form, Vec<String>)> {
    let body = Body::of(catalog, declaration)?;
    if body.has_totals() && !is_room {
        if !include::paths(declaration).is_empty() {
            unsupported!("it has both totals and includes");
        }
        let totals = aggregate::compile(catalog, &body)?;
        return Ok((Steps::default(), Form::Aggregate(totals.into()), vec!["It computes totals.".to_owned()]));
    }
    let (rows, steps) = rows::compile(catalog, declaration, &body, is_room)?;
    if is_room && rows.own.needs_view() {
        unsupported!("it has a LIMIT or filters by another table, and a room is one row"; "Select the row by its key.");
    }
    let own = rows.own.limit.as_ref().map(|_| match rows.query.is_one {
        true => "It gives its first row, and its condition does not name a unique key.".to_owned(),
        false => "It has a LIMIT.".to_owned(),
    });
    let limited = steps.includes.iter().filter(|step| step.limit.is_some());
    let reasons =
        own.into_iter().chain(limited.map(|step| format!("Include \"{}\" has a limit.", step.path))).collect();
    Ok((steps, Form::Rows(rows.into()), reasons))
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
