//! A refreshed query for one role, and what must be captured for any.

use std::collections::BTreeSet;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use shiprel::Expr;
use shiprel::access::{Access, Presentation, Watch};

use super::sources::Read;
use super::{Deadline, Rerunnable, Run, StepRead, steps};
use crate::catalog::Catalog;
use crate::catalog::roles::{readers, role_name};
use crate::catalog::shape::Shape;
use crate::catalog::table::Table;
use crate::compile::access::selector::Selector;
use crate::compile::access::source::Source;
use crate::compile::access::{self, is_bound, settings_watches};
use crate::compile::ast::Node;
use crate::compile::function::parameter::Parameter;
use crate::compile::query::privileges::check_privileges;
use crate::compile::table::{Needs, add_needs};
use crate::pg::oid::oids;
use crate::pg::problem::{Outcome, Problem};
use crate::pg::select::select;

pub struct Plan {
    pub parameters: Vec<Parameter>,
    pub fields: Vec<String>,
    pub is_table: bool,
    pub run: Run,
    /// Each with its table's shape and the cells of its key.
    pub steps: Vec<(StepRead, Shape, Vec<usize>)>,
    /// One for each of those.
    pub presentations: Vec<Presentation>,
    /// Each with its access, if the caller's row security applies.
    pub reads: Vec<(Watched, Option<Selector>)>,
    /// What a pre-request function reads, if the query may follow the settings that one makes.
    pub settings: Option<Vec<Watched>>,
    /// No two users are sure to get the same result.
    pub is_private: bool,
    /// Absent if it does not read the clock, or only on its timer.
    pub deadlines: Option<Vec<Deadline>>,
    pub every_ms: Option<u64>,
}

/// The changes to one table that can alter the result, before access.
pub struct Watched {
    pub shape: Shape,
    pub condition: Expr,
    /// Absent if any update counts.
    pub cells: Option<Vec<usize>>,
}

impl Rerunnable {
    pub fn plan(self, catalog: &Catalog, role: Oid) -> Outcome<Plan> {
        let (name, sources) = (&self.query.name, &self.sources);
        let is_guarded = |read: &Read| read.reader.is_none() && read.table.row_security;
        let is_open = !sources.is_incomplete && !sources.reads.is_empty() && sources.reads.iter().all(is_guarded);
        if !is_open && role_name(role) == "ship_guest" {
            let message = format!("live query \"{name}\" is not open to share links");
            return Err(Problem::new(PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE, message));
        }

        let (mut reads, mut is_private) = (Vec::new(), sources.reads_caller);
        for read in &sources.reads {
            let mut watched = Watched::of(read)?;
            let source = Source { predicate: watched.condition.clone(), ..Source::all(read.table.clone()) };
            if read.reader.is_none() {
                check_privileges(name, &source, role)?;
            }
            let selector = is_guarded(read).then(|| Selector::of(catalog, &source, role)).transpose()?;
            // A grant binds the clock, so two grants of such a rule differ even for one user.
            is_private |= selector.as_ref().is_some_and(|selector| reads_clock(&selector.access));
            if let Some(access) = owners_access(catalog, read)? {
                (is_private, watched.cells) = (true, None);
                for watch in access.watches() {
                    reads.push((Watched::whole(catalog, watch)?, None));
                }
            }
            reads.push((watched, selector));
        }
        let settings = || settings_watches(catalog, role)?.iter().map(|watch| Watched::whole(catalog, watch)).collect();
        let settings: Option<Outcome<Vec<_>>> = sources.reads_settings.then(settings);

        let mut steps = Vec::new();
        let step_reads = steps::reads(catalog, &self.steps, &self.query.fields, self.parameters.len())?;
        for (read, Source { table, .. }) in step_reads.into_iter().zip(&self.steps.included) {
            let shape = shape_of(table)?;
            let key = table.key.iter().map(|name| shape.cell(name)).collect();
            steps.push((read, shape, key));
        }
        let included = self.steps.includes.iter().zip(&self.steps.included);
        let presentations =
            included.map(|(step, rows)| rows.presentation(catalog, step.definition(&self.query.params)));
        Ok(Plan {
            presentations: presentations.collect(),
            fields: self.query.fields.iter().map(|field| field.name.clone()).collect(),
            is_table: self.table.is_some(),
            deadlines: sources.follows_clock.then(|| sources.deadlines.clone()),
            settings: settings.transpose()?,
            parameters: self.parameters,
            run: self.run,
            every_ms: self.every_ms,
            steps,
            reads,
            is_private,
        })
    }

    /// A synced table is captured already, with all that its policies read, and its shape stays as it is.
    pub fn needs(&self, catalog: &Catalog) -> Outcome<Needs> {
        let mut needs = Needs::new();
        for read in &self.sources.reads {
            let table = &*read.table;
            if let Some(access) = owners_access(catalog, read)? {
                access.watches().for_each(|watch| _ = needs.entry(watch.relation.0).or_default());
            }
            if table.synced.is_some() {
                continue;
            }
            let tested = read.conditions.iter().flat_map(Expr::columns).map(str::to_owned);
            needs.entry(table.oid.0.into()).or_default().extend(tested);
            for reader in readers(table.oid.0).into_iter().filter(|_| table.row_security && read.reader.is_none()) {
                match access::compile(catalog, table, reader.role.0) {
                    Ok(access) => add_needs(&mut needs, table, &access),
                    Err(problem) if reader.is_default && reader.may_select => return Err(problem),
                    // That role learns why when it subscribes.
                    Err(_) => {}
                }
            }
        }
        if self.sources.reads_settings {
            let tables = self.sources.reads.iter().flat_map(|read| readers(read.table.oid.0));
            let default = oids(select!("SELECT to_json('ship_user'::regrole::oid)"));
            let roles: BTreeSet<u32> = tables.map(|reader| reader.role.0).chain(default).map(u32::from).collect();
            for watch in roles.into_iter().flat_map(|role| settings_watches(catalog, role.into())).flatten() {
                needs.entry(watch.relation.0).or_default();
            }
        }
        Ok(needs)
    }
}

impl Watched {
    /// Facts have only the columns that are captured.
    fn of(read: &Read) -> Outcome<Self> {
        let shape = shape_of(&read.table)?;
        let is_captured = |column: &str| shape.columns.iter().any(|name| name == column);
        let mut terms = read.conditions.clone();
        terms.retain(|term| term.columns().into_iter().all(is_captured));
        // A generated column, such as a `tsvector`, changes only with those that it is made from.
        let inputs = |name: &String| match read.table.named(name) {
            column if column.is_generated && !is_captured(name) => {
                Some(read.table.names(&Node::read(column.default.as_deref()?).ok()?.column_numbers()))
            }
            _ => Some(vec![name.clone()]),
        };
        let cells = read.columns.as_ref().and_then(|names| {
            let stored = names.iter().map(inputs).collect::<Option<Vec<_>>>()?.concat();
            stored.iter().map(|name| is_captured(name).then(|| shape.cell(name))).collect()
        });
        let condition = if terms.len() > 1 { Expr::And(terms) } else { terms.pop().unwrap_or(Expr::TRUE) };
        Ok(Self { shape, condition, cells })
    }

    fn whole(catalog: &Catalog, watch: &Watch) -> Outcome<Self> {
        Ok(Self { shape: shape_of(&catalog.table(watch.relation.0.into()))?, condition: Expr::TRUE, cells: None })
    }
}

/// The rule of a table that is read with an owner's rights, if row security binds that owner too.
fn owners_access(catalog: &Catalog, read: &Read) -> Outcome<Option<Access>> {
    let reader = read.reader.filter(|reader| is_bound(&read.table, *reader));
    reader.map(|reader| access::compile(catalog, &read.table, reader)).transpose()
}

fn reads_clock(access: &Access) -> bool {
    access.rule.reads_clock() || access.watches().any(|watch| watch.guard.reads_clock())
}

fn shape_of(table: &Table) -> Outcome<Shape> {
    Shape::of(table.oid.0).ok_or_else(|| {
        let message = format!("the changes of table \"{}\" are not captured", table.name);
        Problem::new(PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message).hint("Run ship.live again.")
    })
}
