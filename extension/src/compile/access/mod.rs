//! A table's row security, for one role, as a rule over the row's columns and over sets.
//!
//! `rule` finds that form, `postgres_check` handles what has none, and `watch` finds every write that can
//! change an answer. `lookup` finds how to read a set by an index, and `descent` how far a change to one
//! member reaches. `definition` says how to decide about one value without listing its set.

mod candidates;
pub mod declared;
mod definition;
pub mod descent;
pub mod include;
pub mod lookup;
mod postgres_check;
mod rule;
pub mod selector;
pub mod source;
mod steady;
mod watch;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use rustc_hash::FxHashMap;
use shiprel::Expr;
use shiprel::access::{Access, Deadline, PostgresCheck, Set, Watch, uses};
use shiprel::expr::SetId;

pub use self::steady::{depends_hint, is_builtin_steady};
use super::ast::analyzer::default_search_path;
use super::ast::{CaseValue, FuncExpr, NamedArgument, Node, ParamRef, Query, Var};
use crate::catalog::Catalog;
use crate::catalog::function::Function;
use crate::catalog::roles::{has_rights_of, role_name};
use crate::catalog::table::Table;
use crate::pg::problem::{Outcome, Problem};
use crate::pg::select::{holds, select};
use crate::pg::session::current_role;

/// How many policies, views and functions may lie one inside another.
const MAX_NESTING: usize = 64;
/// How many of them one table's rule may reach in all.
const MAX_VISITS: usize = 5000;

/// What `role` may read of `table`.
pub fn compile(catalog: &Catalog, table: &Table, role: Oid) -> Outcome<Access> {
    Compiler::new(catalog, table.owner.0, role).finish(table)
}

/// What the settings that a pre-request function makes for `role` may depend on.
pub fn settings_watches(catalog: &Catalog, role: Oid) -> Outcome<Vec<Watch>> {
    let mut watches = Vec::new();
    Compiler::new(catalog, role, role).watch_settings(&mut watches)?;
    Ok(watches)
}

fn check_bound(table: &Table, role: Oid) -> Outcome<()> {
    if !is_bound(table, role) {
        let (role, table) = (role_name(role), &table.name);
        let message = format!("role \"{role}\" is not bound by the row security of table \"{table}\"");
        return Err(Problem::new(PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE, message)
            .detail("It bypasses row security, or owns the table without FORCE, or row security is disabled.")
            .hint("Sync as a role that owns nothing, and enable row level security on the table."));
    }
    Ok(())
}

struct Compiler<'a> {
    catalog: &'a Catalog,
    caller: Rights,
    /// The owner of the table whose rule this is.
    owner: Oid,
    sets: Vec<Set>,
    /// Those of every table that was reached.
    postgres_checks: Vec<PostgresCheck>,
    /// Each table's rule for the caller.
    rules: FxHashMap<Oid, Outcome<Expr>>,
    /// The policies, views and functions being read, each with the role that reads it.
    open: Vec<(Oid, Oid)>,
    visits: usize,
    reads_claims: bool,
    /// Where the clock is read apart from any row.
    deadlines: Vec<Deadline>,
    listing: Option<Listing>,
}

/// The query in which a helper function looks its argument up. A row there matters only to its own value.
#[derive(Clone)]
struct Listing {
    /// What is open as the function's body is read.
    open: Vec<(Oid, Oid)>,
    query: Query,
    /// The column that the argument must equal.
    member: Var,
}

/// Whose rights some part of a policy runs with.
#[derive(Clone)]
struct Rights {
    /// `current_user`, which a `SECURITY DEFINER` function changes.
    user: Oid,
    /// Whose row security applies, which a view changes too.
    reader: Oid,
    search_path: String,
    /// Whether settings are as the caller has them.
    is_callers: bool,
}

impl Rights {
    /// The rights that the body of `function` runs with, when it is called with these.
    fn inside(&self, function: &Function) -> Self {
        let user = if function.is_definer { function.owner.0 } else { self.user };
        Self {
            user,
            reader: user,
            search_path: function.search_path().unwrap_or(&self.search_path).to_owned(),
            is_callers: self.is_callers && !function.changes_settings(),
        }
    }
}

impl<'a> Compiler<'a> {
    fn new(catalog: &'a Catalog, owner: Oid, role: Oid) -> Self {
        Self {
            catalog,
            caller: Rights { user: role, reader: role, search_path: default_search_path(), is_callers: true },
            owner,
            sets: Vec::new(),
            postgres_checks: Vec::new(),
            rules: FxHashMap::default(),
            open: Vec::new(),
            visits: 0,
            reads_claims: false,
            deadlines: Vec::new(),
            listing: None,
        }
    }

    fn finish(mut self, table: &Table) -> Outcome<Access> {
        check_bound(table, self.caller.user)?;
        let mut postgres_checks = Vec::new();
        let rule = replace_postgres_checks(&self.rule(table)?, &mut |check| {
            postgres_checks.push(self.postgres_checks[check].clone());
            Expr::PostgresCheck(postgres_checks.len() - 1)
        });
        let Self { sets, reads_claims, deadlines, .. } = self;
        let mut access = Access { rule, sets, postgres_checks, by_key: None, reads_claims, deadlines };
        // Only a test of a column can do without the list.
        let conditions = access.watches().map(|watch| &watch.guard).chain([&access.rule]);
        let listed: Vec<_> =
            conditions.flat_map(uses).filter_map(|(set, column)| column.is_none().then_some(set)).collect();
        listed.into_iter().for_each(|set| access.sets[set].definition = None);
        Ok(access)
    }

    fn add_set(&mut self, set: Set) -> SetId {
        self.sets.iter().position(|known| *known == set).unwrap_or_else(|| {
            self.sets.push(set);
            self.sets.len() - 1
        })
    }

    /// The statements of a function that `user` runs.
    fn body(&self, function: &Function, user: Oid, search_path: &str) -> Outcome<Vec<Query>> {
        // Analysing a literal can run a domain's CHECK. Whoever declares a table can name any role
        // as its reader, so then that happens with the rights of the lesser author and not the reader's.
        let parsing_role = match function.owner.0 {
            _ if user != self.caller.user || user == current_role() => user,
            author if has_rights_of(author, self.owner) => self.owner,
            author => author,
        };
        function.body(parsing_role, search_path)
    }

    /// The statements that a call runs, with the arguments filled in that are the same everywhere.
    /// That lets `is_member(team_id, auth.uid())` be narrowed as well as `is_member(team_id)` is.
    fn body_of_call(&self, call: &FuncExpr, rights: &Rights) -> Outcome<Vec<Query>> {
        let function = self.catalog.function(call.function());
        let (inner, arguments) = (rights.inside(&function), call.arguments());
        let is_fixed = |argument: &&Node| {
            let is_open = |node: &Node| {
                node.is::<Var>() || node.is::<ParamRef>() || node.is::<NamedArgument>() || node.is::<CaseValue>()
            };
            let is_closed = !argument.descendants().into_iter().any(is_open);
            is_closed && inner.is_callers && [rights, &inner].iter().all(|at| self.is_same_for_all(argument, at, 0))
        };
        let fixed: Vec<_> = arguments.into_iter().map(|argument| Some(argument).filter(is_fixed)).collect();
        let body = self.body(&function, inner.user, &inner.search_path)?;
        Ok(body.iter().map(|statement| statement.with_parameters(&fixed)).collect())
    }

    fn inside<T>(&mut self, object: Oid, role: Oid, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.open.contains(&(object, role)) {
            let message = "it leads back to itself";
            return Err(Problem::new(PgSqlErrorCode::ERRCODE_INVALID_RECURSION, message));
        }
        self.visits += 1;
        if self.open.len() == MAX_NESTING || self.visits > MAX_VISITS {
            let message = format!(
                "it reaches policies, views and functions over {MAX_NESTING} deep, or over {MAX_VISITS} in all"
            );
            return Err(Problem::new(PgSqlErrorCode::ERRCODE_STATEMENT_TOO_COMPLEX, message));
        }
        self.open.push((object, role));
        let outcome = work(self);
        self.open.pop();
        outcome
    }
}

/// A policy that decides what a `SELECT` returns.
struct ReadPolicy<'a> {
    name: &'a str,
    is_permissive: bool,
    condition: Node,
}

fn read_policies(table: &Table, role: Oid) -> Outcome<Vec<ReadPolicy<'_>>> {
    let mut all = Vec::new();
    for policy in table.policies.iter().filter(|policy| matches!(policy.command, 'r' | '*')) {
        let mut roles = policy.roles.iter();
        if let Some(tree) = &policy.using
            && roles.any(|named| named.0 == Oid::INVALID || has_rights_of(role, named.0))
        {
            all.push(ReadPolicy {
                name: &policy.name,
                is_permissive: policy.is_permissive,
                condition: Node::read(tree)?,
            });
        }
    }
    Ok(all)
}

/// Whether Postgres applies the table's policies to `role`.
pub fn is_bound(table: &Table, role: Oid) -> bool {
    table.row_security
        && (table.forces_row_security || !has_rights_of(role, table.owner.0))
        && holds(select!("SELECT to_json(NOT rolsuper AND NOT rolbypassrls) FROM pg_roles WHERE oid = $1", role))
}

fn replace_postgres_checks(rule: &Expr, replace: &mut impl FnMut(usize) -> Expr) -> Expr {
    match rule {
        Expr::PostgresCheck(check) => replace(*check),
        other => other.map_children(|child| replace_postgres_checks(child, replace)),
    }
}
