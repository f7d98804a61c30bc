//! Finds all that a query's result can depend on: tables, the clock, the caller and settings.
//!
//! The walk enters every node, view and function. What it cannot see into is refused, unless the query runs on a timer.

use std::rc::Rc;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::{self, CmdType, Oid};
use shiprel::Expr;

use super::clock::{self, Deadline};
use super::functions::{names_clock, reads_no_table};
use super::level::{Known, Level};
use crate::catalog::Catalog;
use crate::catalog::function::Function;
use crate::catalog::table::Table;
use crate::compile::access::declared::{declared_reads, declared_table};
use crate::compile::access::depends_hint;
use crate::compile::ast::{
    CaseValue, FuncExpr, NamedArgument, Node, NodeKind, ParamRef, Query, RelationEntry, SubLink, Var,
};
use crate::pg::oid::is_builtin;
use crate::pg::problem::{Outcome, Problem, unsupported};

/// How many views and functions may lie one inside another, and how many a query may reach in all.
const MAX_NESTING: usize = 64;
const MAX_VISITS: usize = 5000;
/// Each is bound for each subscriber.
const MAX_READS: usize = 256;
/// An argument that is larger is not copied into the function that takes it.
const MAX_ARGUMENT_NODES: usize = 64;

const EVERY: &str = "To run it on a timer, give ship.live an interval such as every => '1 minute'.";

#[derive(Default)]
pub struct Sources {
    pub reads: Vec<Read>,
    pub deadlines: Vec<Deadline>,
    /// It reads the clock in a way that needs no timer.
    pub follows_clock: bool,
    /// Two users with the same role and access may get different results.
    pub reads_caller: bool,
    /// It may follow a setting that the pre-request function makes.
    pub reads_settings: bool,
    /// It reads something that is not among `reads`.
    pub is_incomplete: bool,
}

/// One place where the query reads a table.
pub struct Read {
    pub table: Rc<Table>,
    /// The role whose rights apply, unless that is the caller.
    pub reader: Option<Oid>,
    /// Each is true of every row that can matter.
    pub conditions: Vec<Expr>,
    /// Absent if nothing tells which are read.
    pub columns: Option<Vec<String>>,
}

/// What the declaration allows.
#[derive(Clone, Copy)]
pub struct Options {
    pub has_timer: bool,
    pub is_definer: bool,
}

pub struct Walker<'a> {
    catalog: &'a Catalog,
    options: Options,
    /// The live query's owner, with whose rights the bodies of functions are analysed.
    author: Oid,
    /// The views and functions being read, each with whether its arguments are known.
    open: Vec<(Oid, bool)>,
    visits: usize,
    pub found: Sources,
}

/// Where in the query a node stands.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// `current_user`, unless that is the caller.
    user: Option<Oid>,
    /// Whose row security applies, which a view changes too.
    reader: Option<Oid>,
    search_path: &'a str,
    pub known: Known,
    /// It is inside a use of the clock that has been accounted for.
    is_timed: bool,
}

impl<'a> Place<'a> {
    pub fn outermost(search_path: &'a str) -> Self {
        Self { user: None, reader: None, search_path, known: Known { arguments: true, caller: true }, is_timed: false }
    }
}

impl<'a> Walker<'a> {
    pub fn new(catalog: &'a Catalog, options: Options, author: Oid) -> Self {
        Self { catalog, options, author, open: Vec::new(), visits: 0, found: Sources::default() }
    }

    /// `wanted` is as for a [`Level`].
    pub fn query(&mut self, query: &Query, outer: Option<&Level>, wanted: &[Expr], at: Place) -> Outcome<()> {
        check_read_only(query)?;
        let query = &query.without_group_entry();
        let level = Level::new(self.catalog, query, outer, wanted, at.known);
        let entries = query.range_table();
        for (place, entry) in (1..).zip(&entries) {
            match entry.kind() {
                NodeKind::SubqueryEntry(entry) => self.query(entry.query(), Some(&level), level.terms(place), at)?,
                NodeKind::RelationEntry(entry) => self.relation(query, entry, level.terms(place), at)?,
                _ => self.node(entry, &level, at)?,
            }
        }
        let is_entry = |child: &Node| entries.iter().any(|entry| std::ptr::eq(*entry, child));
        query.children().into_iter().filter(|child| !is_entry(child)).try_for_each(|child| self.node(child, &level, at))
    }

    fn node(&mut self, node: &Node, level: &Level, mut at: Place) -> Outcome<()> {
        // SAFETY: it only compares the stack pointer, and raises an error.
        unsafe { pg_sys::check_stack_depth() };
        let catalog = self.catalog;
        match node.kind() {
            NodeKind::Query(query) => return self.query(query, Some(level), &[], at),
            NodeKind::RowCompare(test)
                if !test.operators().0.into_iter().all(|oid| is_builtin((oid as u32).into())) =>
            {
                self.unwatched(Problem::unsupported("it compares rows with an operator that is not built in"))?;
            }
            // How a value prints follows settings.
            NodeKind::CastViaText(_) | NodeKind::SqlValueFunction(_) => self.found.reads_settings = true,
            NodeKind::Other if node.kind_name().starts_with("JSON") || node.kind_name().starts_with("XML") => {
                self.found.reads_settings = true;
            }
            _ => {}
        }
        // A type that changes must have the query compiled again.
        node.named_type().into_iter().for_each(|type_oid| drop(catalog.type_of(type_oid, -1)));

        let deadline = clock::deadline(catalog, level, node, at.reader, at.known).filter(|_| at.known.caller);
        if deadline.is_some() || (at.known.caller && clock::is_hourly(catalog, node)) {
            (at.is_timed, self.found.follows_clock) = (true, true);
            self.found.deadlines.extend(deadline.filter(|new| !self.found.deadlines.contains(new)));
        }
        node.children().into_iter().try_for_each(|child| self.node(child, level, at))?;
        match node.called_function() {
            _ if clock::is_clock(catalog, node) => self.clock(at),
            Some(function) => self.call(node, &catalog.function(function), at),
            None => Ok(()),
        }
    }

    fn clock(&self, at: Place) -> Outcome<()> {
        if !at.is_timed && !self.options.has_timer {
            unsupported!("it reads the clock otherwise than to compare it with a table's row, so its result can change at any time";
                EVERY);
        }
        Ok(())
    }

    fn relation(&mut self, query: &Query, entry: &RelationEntry, terms: &[Expr], at: Place) -> Outcome<()> {
        if entry.sample().is_some() {
            unsupported!("it samples a table, so its result can change with no write"; "Declare it with ship.query.");
        }
        let table = self.catalog.table(entry.relation());
        match table.kind {
            // Before Postgres 16, a view's query lists the view itself as OLD and NEW.
            'v' if !entry.is_in_from_clause() => return Ok(()),
            'v' => return self.view(&table, terms, at),
            _ => {}
        }
        let mut numbers = query.columns_read(entry);
        numbers.iter().filter(|number| **number != 0).try_for_each(|number| table.column(*number).map(drop))?;
        let mut conditions: Vec<_> = terms.iter().map(|term| named(term, &table)).collect();
        for trash in entry.security_conditions().into_iter().flat_map(Node::column_numbers) {
            numbers.push(trash);
            conditions.push(Expr::IsNull(named(&Expr::Cell(trash as usize), &table).into()));
        }
        let columns = Some(table.names(&numbers));
        self.read(Read { table, reader: at.reader, conditions, columns })
    }

    fn view(&mut self, view: &Table, wanted: &[Expr], at: Place) -> Outcome<()> {
        let query = Query::read(view.definition.as_deref().expect("a view has a query"))?;
        let reader = if view.is_invoker_view { at.user } else { Some(view.owner.0) };
        // A view has no parameters of its own, so any that `wanted` brings are the live query's.
        self.inside((view.oid.0, true), |walker| walker.query(&query, None, wanted, Place { reader, ..at }))
            .map_err(|problem| problem.within(format!("it reads view \"{}\"", view.name)))
    }

    fn read(&mut self, read: Read) -> Outcome<()> {
        if read.table.row_security && read.reader.is_some() {
            self.check_definer(&format!("it reads table \"{}\" with an owner's rights", read.table.name))?;
        }
        if let Err(problem) = read.table.check_capturable() {
            return self.unwatched(problem);
        }
        let is_same = |known: &Read| {
            (known.table.oid, known.reader, &known.conditions, &known.columns)
                == (read.table.oid, read.reader, &read.conditions, &read.columns)
        };
        if !self.found.reads.iter().any(is_same) {
            self.found.reads.push(read);
        }
        if self.found.reads.len() > MAX_READS {
            return Err(too_complex(format!("it reads tables in over {MAX_READS} places")));
        }
        Ok(())
    }

    fn call(&mut self, call: &Node, function: &Function, at: Place) -> Outcome<()> {
        let (name, declared) = (&function.name, declared_reads(function));
        let is_about_caller = function.is_user_id || (function.is_builtin && name == "current_setting");
        // Row security inside a function that sets the claims would not be the caller's.
        self.found.reads_caller |= is_about_caller || declared.is_some() || function.changes_settings();
        if declared.is_none() && reads_no_table(function) {
            self.found.reads_settings |= function.volatility != 'i' && !function.is_user_id;
            return Ok(());
        }
        let is_sql = function.language == "sql" && !function.is_builtin;
        if function.volatility == 'v' && !is_sql {
            let hint = if function.is_builtin { "" } else { "If it only reads, mark it STABLE. " };
            unsupported!("it calls {name}(), which is VOLATILE, so it may write or give another answer each time";
                format!("{hint}To run it once, on request, declare it with ship.query."));
        }
        if function.changes_role() {
            unsupported!("it calls {name}(), which sets the role"; "Use SECURITY DEFINER.");
        }
        let user = if function.is_definer { Some(function.owner.0) } else { at.user };
        let known = Known { arguments: false, caller: at.known.caller && !function.changes_settings() };
        let search_path = function.search_path().unwrap_or(at.search_path);
        let inner = Place { user, reader: user, search_path, known, is_timed: false };
        let outcome = match declared {
            Some(tables) => self.declared(function, &tables, inner),
            None if is_sql => self.body(call, function, at, inner),
            None => return self.unseen(function, inner),
        };
        outcome.map_err(|problem| problem.within(format!("it calls {name}()")))
    }

    fn body(&mut self, call: &Node, function: &Function, at: Place, mut inner: Place) -> Outcome<()> {
        let defaults = function.defaults()?;
        // A function that calls itself does so with other arguments, and is read once more for any.
        let is_open = |walker: &Self, has_arguments| walker.open.contains(&(function.oid.0, has_arguments));
        if is_open(self, false) {
            return Ok(());
        }
        let arguments = fixed_arguments(call, function, &defaults)
            .filter(|_| at.known.arguments && inner.known.caller && !is_open(self, true));
        inner.known.arguments = arguments.is_some();
        let statements = function.body(inner.user.unwrap_or(self.author), inner.search_path)?;
        self.inside((function.oid.0, inner.known.arguments), |walker| {
            for statement in &statements {
                defaults.iter().try_for_each(|default| walker.node(default, &Level::bare(statement, None), at))?;
                walker.query(&statement.with_parameters(arguments.as_deref().unwrap_or_default()), None, &[], inner)?;
            }
            Ok(())
        })
    }

    /// Nothing tells which rows or columns of its tables it reads.
    fn declared(&mut self, function: &Function, tables: &[String], at: Place) -> Outcome<()> {
        self.found.reads_settings = true;
        if function.language != "sql" && names_clock(function) {
            self.clock(at)?;
        }
        for name in tables {
            match self.catalog.table(declared_table(function, name)?) {
                view if view.kind == 'v' => self.view(&view, &[], at)?,
                table => self.read(Read { table, reader: at.reader, conditions: Vec::new(), columns: None })?,
            }
        }
        Ok(())
    }

    fn unseen(&mut self, function: &Function, at: Place) -> Outcome<()> {
        let name = &function.name;
        if at.user.is_some() && !function.is_builtin {
            self.check_definer(&format!("it calls {name}() with an owner's rights"))?;
        }
        let problem = Problem::unsupported(format!("it calls {name}(), and we cannot see what that reads"));
        let depends = function.is_plain && !function.is_builtin;
        self.unwatched(if depends { problem.hint(depends_hint(function)) } else { problem })
    }

    fn unwatched(&mut self, problem: Problem) -> Outcome<()> {
        (self.found.is_incomplete, self.found.reads_caller) = (true, true);
        if self.options.has_timer { Ok(()) } else { Err(problem.also_hint(EVERY)) }
    }

    pub fn check_definer(&self, what: &str) -> Outcome<()> {
        if self.options.is_definer {
            return Ok(());
        }
        let message = format!("{what}, so every signed-in user would read past row security");
        Err(Problem::new(PgSqlErrorCode::ERRCODE_INVALID_FUNCTION_DEFINITION, message).hint(
            "Remove SECURITY DEFINER from a function, or give a view security_invoker = true. \
             If the query checks access itself, give ship.live security_definer => true.",
        ))
    }

    fn inside(&mut self, object: (Oid, bool), work: impl FnOnce(&mut Self) -> Outcome<()>) -> Outcome<()> {
        self.visits += 1;
        if self.open.len() == MAX_NESTING || self.visits > MAX_VISITS {
            return Err(too_complex(format!(
                "it reaches views and functions over {MAX_NESTING} deep, or over {MAX_VISITS} in all"
            )));
        }
        self.open.push(object);
        let outcome = work(self);
        self.open.pop();
        outcome
    }
}

pub fn check_read_only(query: &Query) -> Outcome<()> {
    if query.command() != CmdType::CMD_SELECT || !query.row_locks().is_empty() {
        unsupported!("it writes or locks rows"; "A live query only reads. Declare a write with ship.mutation.");
    }
    Ok(())
}

/// The value of each parameter, if none reads a row or a table.
fn fixed_arguments<'a>(call: &'a Node, function: &Function, defaults: &'a [Node]) -> Option<Vec<Option<&'a Node>>> {
    let given = call.get::<FuncExpr>()?.arguments();
    let omitted = &defaults[defaults.len().checked_sub(function.types.len().checked_sub(given.len())?)?..];
    let is_open = |part: &&Node| {
        let is_inner_parameter = part.is::<ParamRef>() && part.parameter().is_none();
        part.is::<Var>()
            || part.is::<SubLink>()
            || part.is::<NamedArgument>()
            || part.is::<CaseValue>()
            || is_inner_parameter
    };
    let is_fixed = |argument: &&Node| {
        let parts = argument.descendants();
        parts.len() <= MAX_ARGUMENT_NODES && !parts.iter().any(is_open)
    };
    given.into_iter().chain(omitted).map(|argument| Some(argument).filter(is_fixed).map(Some)).collect()
}

fn named(term: &Expr, table: &Table) -> Expr {
    match term {
        Expr::Cell(number) => Expr::Column(table.names(&[*number as i64]).remove(0)),
        _ => term.map_children(|child| named(child, table)),
    }
}

fn too_complex(message: String) -> Problem {
    Problem::new(PgSqlErrorCode::ERRCODE_STATEMENT_TOO_COMPLEX, message)
}
