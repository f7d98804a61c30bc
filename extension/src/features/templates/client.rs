//! Whether a client can make a template's copy itself, and with what mutation.

use pgrx::pg_sys::Oid;
use pgrx::spi::quote_identifier;
use shiprel::Expr;
use shiprel::manifest::{CopyStep, Expansion, Mutation, Op};
use shiprel::value::Type;

use super::plan::{self, Column, Fill, Step};
use crate::catalog::Catalog;
use crate::catalog::declaration::{Declaration, Purpose};
use crate::catalog::pattern::Pattern;
use crate::compile::mutation::proved::Proved;
use crate::pg::oid::oids;
use crate::pg::problem::{Outcome, unsupported};
use crate::pg::select::select;

/// Postgres's limit for a function.
const MAX_PARAMETERS: usize = 100;

/// The fork that a template makes for clients.
pub fn steps(catalog: &Catalog, template: &Pattern) -> Outcome<Vec<Step>> {
    let role: Oid = oids(select!("SELECT to_json('ship_user'::regrole::oid)"))[0];
    plan::plan(catalog, template.relation.0, role, &template.given, &oids(template.left_out.clone()))
}

/// The parameters and body of the mutation that inserts a client's copies, or why a client cannot make them.
pub fn rows_function(catalog: &Catalog, steps: &[Step]) -> Outcome<String> {
    check(catalog, steps)?;
    let (mut parameters, mut body) = (Vec::new(), String::new());
    for (position, step) in steps.iter().enumerate() {
        let (mut names, mut values, mut arrays, mut items) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for column in step.stored() {
            let attribute = step.table.named(&column.name);
            let base = catalog.domains(attribute.type_oid.0).last().and_then(|domain| domain.base);
            let ty = base.map_or(column.type_sql.clone(), |base| catalog.type_entry(base.0).sql.clone());
            names.push(attribute.sql.clone());
            if column.fill == Fill::Caller {
                values.push(format!("ship.user_id()::{ty}"));
                continue;
            }
            parameters.push(format!("{} {ty}[]", quote_identifier(format!("t{position}_{}", column.name))));
            arrays.push(format!("${}", parameters.len()));
            items.push(attribute.sql.clone());
            values.push(format!("given.{}", attribute.sql));
        }
        let [names, values, arrays, items] = [names, values, arrays, items].map(|parts| parts.join(", "));
        let (table, on_conflict) = (&step.table.sql, step.on_conflict());
        body += &format!(
            "INSERT INTO {table} ({names}) SELECT {values} FROM unnest({arrays}) given ({items}){on_conflict};\n"
        );
    }
    Ok(format!("({}) RETURNS void BEGIN ATOMIC {body} END", parameters.join(", ")))
}

/// How a client makes the copy, or why it cannot. The tables may have changed since the mutation was written.
pub fn expansion(catalog: &Catalog, template: &Pattern, steps: &[Step]) -> Outcome<Expansion> {
    check(catalog, steps)?;
    let Ok(declaration) = Declaration::find(Purpose::Mutation, &template.rows_mutation()) else {
        unsupported!("there is no mutation \"{}\"", template.rows_mutation());
    };
    let mutation = Proved::of(catalog, &declaration)?.verified()?.manifest();
    let copy_steps = steps.iter().map(|step| copy_step(step, &mutation)).collect::<Option<Vec<_>>>();
    match copy_steps.filter(|_| mutation.ops.len() == steps.len()) {
        Some(steps) => Ok(Expansion { mutation: mutation.name, steps }),
        None => unsupported!("its tables have changed, so run ship.template again"),
    }
}

fn copy_step(step: &Step, mutation: &Mutation) -> Option<CopyStep> {
    let table = step.table.table_name();
    let Op::Insert { each, values, .. } = mutation.ops.iter().find(|op| *op.table() == table)? else { return None };
    let param = |column: &Column| {
        let (_, Expr::Item(item)) = values.iter().find(|(name, _)| *name == column.name)? else { return None };
        let Expr::Param(position) = each[*item] else { return None };
        Some((column.name.clone(), mutation.params[position].name.clone()))
    };
    let params = carried(step).map(param).collect::<Option<Vec<_>>>().filter(|all| all.len() == each.len())?;
    let filled = |fill| carried(step).filter(|column| column.fill == fill).map(|column| column.name.clone()).collect();
    Some(CopyStep { table, params, fresh: filled(Fill::Fresh), cleared: filled(Fill::Null), links: step.links.clone() })
}

/// The columns whose values the client sends.
fn carried(step: &Step) -> impl Iterator<Item = &Column> {
    step.stored().filter(|column| column.fill != Fill::Caller)
}

fn check(catalog: &Catalog, steps: &[Step]) -> Outcome<()> {
    for (position, step) in steps.iter().enumerate() {
        let table = &step.table.name;
        for Column { name, fill, .. } in carried(step) {
            let is_array = matches!(catalog.type_of(step.table.named(name).type_oid.0, -1), Type::Array(_));
            let trouble = match fill {
                Fill::Drawn => "needs a value from the server",
                Fill::Fresh if !step.table.key.contains(name) => "needs a value from the server",
                Fill::Copy if !step.table.syncs(name) => "does not sync",
                _ if is_array => "is an array",
                _ => continue,
            };
            unsupported!("column \"{name}\" of table \"{table}\" {trouble}");
        }
        let is_carried = |step: &Step, name: &String| carried(step).any(|column| column.name == *name);
        for link in &step.links {
            if link.step > position {
                unsupported!("tables \"{table}\" and \"{}\" point to each other", steps[link.step].table.name);
            }
            if !link.on.iter().all(|(own, its)| is_carried(step, own) && is_carried(&steps[link.step], its)) {
                unsupported!("the server fills a foreign key of table \"{table}\", or its target");
            }
        }
    }
    if steps.iter().flat_map(carried).count() > MAX_PARAMETERS {
        unsupported!("its tables have more than {MAX_PARAMETERS} columns");
    }
    Ok(())
}
