//! A table's constraints, triggers and policies, in the form that the kind rules judge.

use pgrx::pg_sys::Oid;
use serde::Deserialize;
use shiprel::Expr;
use shiprel::expr::Comparison;
use shiprel::kinds::invariant::{Invariant, Invariants, Nature, Verb};
use shiprel::value::Type;

use crate::catalog::Catalog;
use crate::catalog::pattern::Pattern;
use crate::catalog::table::{Policy, Table};
use crate::catalog::type_entry::DomainCheck;
use crate::catalog::types::{integer_range, operator_name};
use crate::compile::ast::analyzer::{constant, is_mutable, is_strict, type_of};
use crate::compile::ast::{Entry, Node, NodeKind, ScalarArrayOp};
use crate::compile::expr::scalar::Scalars;
use crate::pg::oid::{Id, is_builtin};
use crate::pg::problem::Outcome;
use crate::pg::select::select;

#[derive(Deserialize)]
struct Found {
    reached: Vec<Id>,
    /// Those of the triggers.
    functions: Vec<Id>,
    /// The columns that are `NOT NULL`, if only in a partition.
    required: Vec<String>,
    checks: Vec<Check>,
    uniques: Vec<Unique>,
    computed_indexes: Vec<Check>,
    foreign_keys: Vec<ForeignKey>,
    referrers: Vec<(String, bool)>,
    hooks: Vec<Hook>,
}

#[derive(Deserialize)]
struct Hook {
    word: String,
    name: String,
    on: Vec<Verb>,
    is_vouched: bool,
    /// The statement that vouches for it.
    vouch: String,
    /// Its table, if that must sync first.
    unsynced: Option<String>,
}

#[derive(Deserialize)]
struct Check {
    name: String,
    relation: Id,
    tree: String,
    is_validated: bool,
}

#[derive(Deserialize)]
struct Unique {
    name: String,
    relation: Id,
    /// Zero stands for an expression.
    numbers: Vec<i64>,
    trees: Vec<String>,
    /// It compares columns, as a primary key would.
    is_plain: bool,
}

#[derive(Deserialize)]
struct ForeignKey {
    name: String,
    relation: Id,
    numbers: Vec<i64>,
    parent: String,
    parent_columns: Vec<String>,
    parent_lasts: bool,
}

pub fn of(catalog: &Catalog, table: &Table, deletes: bool) -> Outcome<Invariants> {
    let mut found: Vec<Found> = select!(include_str!("invariants.sql"), table.oid.0, deletes);
    let found = found.pop().expect("the query gives one row");
    found.reached.iter().for_each(|relation| catalog.depend_on(relation.0));
    found.functions.iter().for_each(|function| drop(catalog.function(function.0)));
    let mut all = Vec::new();
    let mut add = |name: &str, columns, nature| all.push(Invariant { name: name.to_owned(), columns, nature });

    for Check { name, relation, tree, is_validated } in &found.checks {
        let holder = catalog.table(relation.0);
        for term in Node::read(tree)?.conjuncts() {
            let nature = check(Scalars::over(catalog, &holder, 1), term, *is_validated);
            add(name, holder.names(&term.column_numbers()), nature);
        }
    }
    for Unique { name, relation, numbers, trees, is_plain } in &found.uniques {
        let mut numbers: Vec<_> = numbers.iter().copied().filter(|number| *number != 0).collect();
        for tree in trees {
            numbers.extend(Node::read_all(tree)?.iter().flat_map(Node::column_numbers));
        }
        let columns = catalog.table(relation.0).names(&numbers);
        let has_key = *is_plain && !table.key.is_empty() && table.key.iter().all(|name| columns.contains(name));
        add(name, columns, Nature::Unique { has_key });
    }
    for Check { name, relation, tree, .. } in &found.computed_indexes {
        for value in Node::read_all(tree)?.iter().filter(|value| can_reject(value)) {
            add(name, catalog.table(relation.0).names(&value.column_numbers()), Nature::ComputedIndex);
        }
    }
    for ForeignKey { name, relation, numbers, parent, parent_columns, parent_lasts } in found.foreign_keys {
        let holder = catalog.table(relation.0);
        let columns = numbers.into_iter().flat_map(|number| holder.names(&[number])).collect();
        add(&name, columns, Nature::ForeignKey { is_tree: parent == table.sql, parent, parent_columns, parent_lasts });
    }
    for (name, gives_way) in found.referrers {
        add(&name, Vec::new(), Nature::Referrer { gives_way });
    }
    for Hook { word, name, on, is_vouched, vouch, unsynced } in found.hooks {
        let first = unsynced.map(|table| format!("sync table {table} and ")).unwrap_or_default();
        let remedy =
            format!("If trigger \"{name}\" refuses nothing and changes only server_fills, {first}run {vouch}.");
        let nature =
            if word == "trigger" { Nature::Trigger { on, is_vouched, remedy } } else { Nature::Hook { word, on } };
        add(&name, Vec::new(), nature);
    }
    for column in &table.columns {
        for (name, nature) in domain_checks(catalog, column.type_oid.0, &Expr::Column(column.name.clone()))? {
            add(&name, vec![column.name.clone()], nature);
        }
        if let (true, Some(tree)) = (column.is_generated, &column.default) {
            let value = Node::read(tree)?;
            let can_fail = found.required.contains(&column.name) || !is_total(catalog, &value);
            add(&column.name, table.names(&value.column_numbers()), Nature::Generated { can_fail });
        }
    }
    for column in Pattern::of(table.oid.0).iter().filter_map(Pattern::text_column) {
        add(column, vec![column.to_owned()], Nature::Collaborative);
    }
    let topic = topic(table)?;
    for policy in met_by_writes(table) {
        add(&policy.name, state_read(catalog, table, policy)?, policy_nature(policy, &topic));
    }
    if table.kind == 'p' {
        add(&table.name, Vec::new(), Nature::Partitioning);
    }
    let mut columns: Vec<_> = table.columns.iter().map(|column| catalog.column(column)).collect();
    for column in &mut columns {
        column.nullable &= !found.required.contains(&column.name);
        column.server_fills = table.is_server_filled(&column.name);
    }
    // An identity or a generated column is in `server_fills` for Postgres's sake, and not a trigger's.
    let plain = table.columns.iter().filter(|column| !column.is_identity && !column.is_generated);
    Ok(Invariants {
        id: table.sql.clone(),
        table: table.name.clone(),
        columns,
        key: table.key.clone(),
        trigger_fills: plain.map(|column| column.name.clone()).filter(|name| table.is_server_filled(name)).collect(),
        tree: table.tree.clone(),
        soft_delete: table.soft_delete.clone(),
        invariants: all,
    })
}

/// The constraints of a type's domains, over `value`. Those of an array's elements are opaque.
pub fn domain_checks(catalog: &Catalog, type_oid: Oid, value: &Expr) -> Outcome<Vec<(String, Nature)>> {
    let mut all = Vec::new();
    let domains = catalog.domains(type_oid);
    for DomainCheck { name, tree, is_validated } in domains.iter().flat_map(|domain| &domain.checks) {
        for term in Node::read(tree)?.conjuncts() {
            all.push((name.clone(), check(Scalars::for_domain(catalog, value), term, *is_validated)));
        }
    }
    let base = domains.last().and_then(|domain| domain.base).map_or(type_oid, |base| base.0);
    if !is_builtin(base)
        && let Some(element) = catalog.type_entry(base).element
    {
        let limited = catalog.domains(element.0).into_iter().filter(|one| one.not_null || !one.checks.is_empty());
        all.extend(
            limited.map(|domain| (domain.sql.clone(), Nature::Check { holds: None, settled: true, is_strict: true })),
        );
    }
    Ok(all)
}

fn check(scalars: Scalars, term: &Node, is_validated: bool) -> Nature {
    // A search of an empty array is false even for null, and a whole row is not null when a column is.
    let is_strict = is_strict(term) && !term.contains::<ScalarArrayOp>() && !term.column_numbers().contains(&0);
    Nature::Check { holds: scalars.translate(term).ok(), settled: is_validated && !is_mutable(term), is_strict }
}

/// Whether an expression gives a value for every row, numeric overflow aside.
fn is_total(catalog: &Catalog, value: &Node) -> bool {
    const FUNCTIONS: [&str; 9] =
        ["abs", "btrim", "char_length", "length", "lower", "md5", "setweight", "to_tsvector", "upper"];
    const OPERATORS: [&str; 10] = ["+", "-", "*", "||", "=", "<>", "<", "<=", ">", ">="];
    value.descendants().into_iter().all(|node| match node.kind() {
        NodeKind::FuncExpr(call) => {
            let function = catalog.function(call.function());
            let widens =
                function.name == "numeric" && function.types.len() == 1 && is_integer(catalog, call.arguments()[0]);
            function.is_builtin && (widens || FUNCTIONS.contains(&&*function.name))
        }
        NodeKind::OpExpr(call) => is_builtin(call.operator()) && OPERATORS.contains(&&*operator_name(call.operator())),
        NodeKind::Var(_) | NodeKind::Const(_) | NodeKind::Relabel(_) | NodeKind::BoolExpr(_) => true,
        NodeKind::NullTest(_) | NodeKind::Coalesce(_) | NodeKind::Case(_) | NodeKind::CaseWhen(_) => true,
        _ => false,
    })
}

/// Whether an indexed expression parses text, divides or runs a function of the user's. Those
/// refuse some values by design, which the built-in functions that people index do not.
fn can_reject(value: &Node) -> bool {
    value.descendants().into_iter().any(|node| match node.kind() {
        NodeKind::CastViaText(_) | NodeKind::DomainCast(_) => true,
        NodeKind::FuncExpr(call) => !is_builtin(call.function()) || node.cast_operand().is_some(),
        NodeKind::OpExpr(call) => ["/", "%"].contains(&&*operator_name(call.operator())),
        _ => false,
    })
}

fn is_integer(catalog: &Catalog, value: &Node) -> bool {
    integer_range(&catalog.type_of(type_of(value), -1)).is_some()
}

/// No write has a share link, so the policy that hides the trash from one is left out.
fn met_by_writes(table: &Table) -> impl Iterator<Item = &Policy> {
    table.policies.iter().filter(|policy| policy.name != "ship_token_trash")
}

/// The columns that decide who may read a row.
fn topic(table: &Table) -> Outcome<Vec<String>> {
    let reading = met_by_writes(table).filter(|policy| matches!(policy.command, 'r' | '*'));
    let trees = reading.filter_map(|policy| policy.using.as_deref()).map(Node::read).collect::<Outcome<Vec<_>>>()?;
    Ok(table.names(&trees.iter().flat_map(Node::column_numbers).collect::<Vec<_>>()))
}

fn policy_nature(policy: &Policy, topic: &[String]) -> Nature {
    let on = match policy.command {
        'r' => return Nature::ReadPolicy { topic: topic.to_vec() },
        'a' => vec![Verb::Insert],
        'w' => vec![Verb::Update],
        'd' => vec![Verb::Delete],
        _ => vec![Verb::Insert, Verb::Update, Verb::Delete],
    };
    Nature::WritePolicy { on }
}

/// The columns that a policy reads, but for those that it only compares with who is asking.
fn state_read(catalog: &Catalog, table: &Table, policy: &Policy) -> Outcome<Vec<String>> {
    fn collect(scalars: Scalars, node: &Node) -> Vec<i64> {
        let is_owner = |column: &Node, user: &Node| {
            matches!(scalars.translate(column), Ok(Expr::Column(_)))
                && user.vars(0).is_empty()
                && constant(user).is_none()
                && !user.contains::<Entry>()
                && matches!(
                    scalars.catalog.type_of(type_of(column), -1),
                    Type::Text(_) | Type::Uuid | Type::SmallInt | Type::Int | Type::BigInt
                )
        };
        match node.kind() {
            NodeKind::BoolExpr(logic) => logic.terms().into_iter().flat_map(|term| collect(scalars, term)).collect(),
            NodeKind::OpExpr(call)
                if let Ok((left, Comparison::Eq, right)) = scalars.operands(call)
                    && (is_owner(left, right) || is_owner(right, left)) =>
            {
                Vec::new()
            }
            _ => node.column_numbers(),
        }
    }
    let mut numbers = Vec::new();
    for tree in policy.using.iter().chain(&policy.with_check) {
        numbers.extend(collect(Scalars::over(catalog, table, 1), &Node::read(tree)?));
    }
    Ok(table.names(&numbers))
}
