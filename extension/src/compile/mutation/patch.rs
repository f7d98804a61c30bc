//! Derived updates: the `writable` columns of a table, with no function.

use std::collections::BTreeMap;
use std::rc::Rc;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use shiprel::kinds::Proof;
use shiprel::kinds::invariant::Invariants;
use shiprel::manifest::contract::Contract;
use shiprel::manifest::{FieldOp, Kind, Op, Param, Patch, PatchField};
use shiprel::{Expr, Value};

use super::fit::fit;
use super::ops::{self, Write};
use super::plan::{Body, Edit, PATCH_PREFIX, Terms};
use super::{invariants, steps};
use crate::catalog::Catalog;
use crate::catalog::keys::Keys;
use crate::catalog::table::{Attribute, Table};
use crate::compile::function::parameter::{Omitted, Parameter};
use crate::compile::table;
use crate::pg::oid::oids;
use crate::pg::problem::{Outcome, Problem};
use crate::pg::select::select;

/// The table whose derived update has this name.
pub fn table_of(catalog: &Catalog, name: &str) -> Outcome<Rc<Table>> {
    let found = oids(select!(
        "SELECT to_json(relation::oid) FROM ship.synced WHERE $1 || relation::text = $2 AND writable <> '{}'",
        PATCH_PREFIX,
        name
    ));
    found.first().map(|relation| catalog.table(*relation)).ok_or_else(|| {
        Problem::new(PgSqlErrorCode::ERRCODE_UNDEFINED_FUNCTION, format!("mutation \"{name}\" does not exist"))
            .hint("Give ship.sync the table's writable columns. The view ship.mutations then has the name.")
    })
}

/// The kind of each field, if the table has any that is writable.
pub fn manifest(catalog: &Catalog, table: &Rc<Table>) -> Outcome<Option<Patch>> {
    let mut writable = table.columns.iter().filter(|column| is_writable(table, &column.name)).peekable();
    if writable.peek().is_none() {
        return Ok(None);
    }
    let invariants = invariants::of(catalog, table, false)?;
    let field = |column: &Attribute| {
        let judge = |is_inc| prove(catalog, table, &invariants, Edit { column: column.name.clone(), is_inc });
        let (set, inc) = (judge(false)?, is_number(catalog, column).then(|| judge(true)).transpose()?);
        let mut all = set.clone();
        inc.iter().flat_map(|inc| &inc.reasons).for_each(|reason| all.object(reason.clone()));
        let (column, inc) = (column.name.clone(), inc.as_ref().map(Proof::kind));
        Ok(PatchField { column, set: set.kind(), checks: set.checks, inc, reasons: all.reasons })
    };
    Ok(Some(Patch { name: name_of(table), fields: writable.map(field).collect::<Outcome<_>>()? }))
}

/// Why setting or incrementing one column has its kind.
pub fn proof(catalog: &Catalog, table: &Rc<Table>, column: &str, is_inc: bool) -> Outcome<Proof> {
    prove(catalog, table, &invariants::of(catalog, table, false)?, Edit { column: column.to_owned(), is_inc })
}

/// The hash, without its kind, of each writable column.
pub fn contracts(catalog: &Catalog, table: &Table) -> Outcome<BTreeMap<String, String>> {
    let (described, name) = (table::manifest(catalog, table)?, name_of(table));
    let contract = |column: &String| (column.clone(), Contract::field_without_kind(&described, &name, column));
    Ok(table.writable.iter().flatten().map(contract).collect())
}

/// The edits must have a [`plan`].
pub fn terms(catalog: &Catalog, table: &Rc<Table>, edits: &[Edit]) -> Outcome<Terms> {
    let (contracts, invariants) = (contracts(catalog, table)?, invariants::of(catalog, table, false)?);
    let mut kind = Kind::Accepted;
    for edit in edits {
        kind = kind.max(prove(catalog, table, &invariants, edit.clone())?.kind());
    }
    let contract = Contract::of_fields(edits.iter().map(|Edit { column, .. }| (&**column, &*contracts[column])));
    Ok(Terms {
        kind,
        has_accepted_calls: false,
        contract,
        supports: Vec::new(),
        undo: shiprel::manifest::Undo::Derived,
    })
}

/// The update of these fields. Its parameters are named for their columns.
pub fn plan(catalog: &Catalog, table: &Rc<Table>, edits: &[Edit]) -> Outcome<(Vec<Parameter>, Body)> {
    for Edit { column, is_inc } in edits {
        if !is_writable(table, column) {
            let message = format!("column \"{column}\" of table \"{}\" is not writable", table.name);
            return Err(Problem::new(PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE, message)
                .hint("List it in ship.sync's writable, or declare a mutation for it."));
        }
        if *is_inc && !is_number(catalog, table.named(column)) {
            let message = format!("column \"{column}\" of table \"{}\" is not a number", table.name);
            return Err(Problem::new(PgSqlErrorCode::ERRCODE_DATATYPE_MISMATCH, message).hint("Use set, and not inc."));
        }
    }
    let assignments = edits.iter().zip(1..).map(|(edit, number)| match (&table.named(&edit.column).sql, edit.is_inc) {
        (column, true) => format!("{column} = {column} OPERATOR(pg_catalog.+) ${number}"),
        (column, false) => format!("{column} = ${number}"),
    });
    let key = table.key.iter().zip(Keys::of(table).primary).zip(edits.len() + 1..);
    let conditions = key.map(|((name, part), number)| format!("{} {} ${number}", table.named(name).sql, part.equals));
    let (assignments, conditions): (Vec<_>, Vec<_>) = (assignments.collect(), conditions.collect());
    let sql = format!("UPDATE {} SET {} WHERE {}", table.sql, assignments.join(", "), conditions.join(" AND "));

    let parameter = |(column, is_nullable): (&Attribute, bool)| Parameter {
        name: column.name.clone(),
        type_oid: base_type(catalog, column),
        omitted: if is_nullable { Omitted::Null } else { Omitted::Refused },
    };
    let steps = steps::of(catalog, [(sql, &update(table, edits))]);
    Ok((inputs(catalog, table, edits).map(parameter).collect(), Body::Steps(steps)))
}

fn prove(catalog: &Catalog, table: &Rc<Table>, invariants: &Invariants, edit: Edit) -> Outcome<Proof> {
    let param = |(column, is_nullable): (&Attribute, bool)| Param {
        name: column.name.clone(),
        ty: catalog.type_of(base_type(catalog, column), -1),
        default: is_nullable.then_some(Value::Null),
    };
    let edits = [edit];
    let mut params: Vec<_> = inputs(catalog, table, &edits).map(param).collect();
    let (mut writes, mut proof) = ([update(table, &edits)], Proof::default());
    fit(catalog, &mut writes, &mut params, &mut proof)?;
    proof.judge(&params, &[(&writes[0].ops[0], invariants)]);
    Ok(proof)
}

/// The column of each parameter, and whether it may be null: the fields, then the key.
fn inputs<'a>(
    catalog: &'a Catalog,
    table: &'a Table,
    edits: &'a [Edit],
) -> impl Iterator<Item = (&'a Attribute, bool)> {
    let fields = edits.iter().map(|edit| {
        let column = table.named(&edit.column);
        (column, !edit.is_inc && catalog.column(column).nullable)
    });
    fields.chain(table.key.iter().map(|name| (table.named(name), false)))
}

fn update(table: &Rc<Table>, edits: &[Edit]) -> Write {
    let fields = edits.iter().enumerate().map(|(position, edit)| {
        let value = Expr::Param(position);
        (
            edit.column.clone(),
            if edit.is_inc { FieldOp::Inc { by: value, subtract: false } } else { FieldOp::Set(value) },
        )
    });
    let key = (edits.len()..).take(table.key.len()).map(Expr::Param).collect();
    let op = Op::Update { table: table.table_name(), each: Vec::new(), key, guard: None, fields: fields.collect() };
    Write { table: table.clone(), ops: vec![op] }
}

fn name_of(table: &Table) -> String {
    format!("{PATCH_PREFIX}{}", table.sql)
}

fn is_writable(table: &Table, column: &String) -> bool {
    table.writable.as_ref().is_some_and(|writable| writable.contains(column))
}

fn is_number(catalog: &Catalog, column: &Attribute) -> bool {
    ops::is_number(&catalog.type_of(column.type_oid.0, -1))
}

/// An amount need not pass the column's domain, and a value meets it when it is stored.
fn base_type(catalog: &Catalog, column: &Attribute) -> Oid {
    catalog.domains(column.type_oid.0).last().and_then(|domain| domain.base).unwrap_or(column.type_oid).0
}
