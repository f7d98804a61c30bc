//! Makes what a client predicts for a column the very value that Postgres stores there.
//!
//! A column's length, scale and integer range become those of the parameter that feeds it, so the
//! client refuses or rounds an argument at the call.

use shiprel::expr::Comparison;
use shiprel::kind::Proof;
use shiprel::manifest::{FieldOp, Op, Param, Type};
use shiprel::{Expr, Value};

use super::catalog::{Attribute, Catalog, Table};
use super::ops::Write;
use super::scalar::fits;
use super::types::integer_range;

/// Adds to `proof` where that cannot be done.
pub fn fit(catalog: &Catalog, writes: &mut [Write], params: &mut [Param], proof: &mut Proof) {
    let mut uses = Vec::new();
    for Write { table, ops } in writes {
        let table: &Table = table;
        for (name, value, role) in ops.iter_mut().flat_map(|op| values(op, table)) {
            let column = table.columns.iter().find(|column| column.name == *name).expect("ops name real columns");
            let ty = catalog.type_of(column.type_oid.0, column.modifier);
            respell(value, &ty);
            uses.push(Use { table, column, ty, value: value.clone(), role });
        }
    }
    for (position, param) in params.iter_mut().enumerate() {
        let own: Vec<_> = uses.iter().filter(|used| used.value == Expr::Param(position)).collect();
        if let Some(ty) = narrowed(&param.ty, &own) {
            if let (Some((min, max)), Some((_, wider))) = (integer_range(&param.ty), integer_range(&ty))
                && max < wider
            {
                let bound =
                    |how, to| Expr::Compare(Expr::Param(position).into(), how, Expr::Const(Value::BigInt(to)).into());
                let within = Expr::And(vec![bound(Comparison::Ge, min), bound(Comparison::Le, max)]);
                proof.require(&format!("range of {}", param.name), within);
            }
            param.ty = ty;
        }
    }
    for used in uses.iter().filter(|used| !used.is_exact(catalog, params)) {
        let (column, table) = (&used.column.name, &used.table.name);
        proof.object(format!(
            "Postgres can respell, round or refuse a value for column \"{column}\" of table \"{table}\"."
        ));
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Key,
    Set,
    Amount,
}

struct Use<'a> {
    table: &'a Table,
    column: &'a Attribute,
    ty: Type,
    value: Expr,
    role: Role,
}

impl Use<'_> {
    fn is_exact(&self, catalog: &Catalog, params: &[Param]) -> bool {
        let is_folded = matches!(self.value, Expr::Const(_)) && self.role == Role::Set;
        if is_folded || self.role == Role::Key {
            return true;
        }
        !catalog.rounds(self.column.type_oid.0, self.column.modifier)
            && !is_respelled(&self.ty)
            && match (&self.value, &self.ty) {
                (Expr::Param(position), Type::Text(Some(limit))) => {
                    matches!(params[*position].ty, Type::Text(Some(own)) if own <= *limit)
                }
                (Expr::Param(_), Type::Text(None)) => true,
                (Expr::Param(position), ty) => params[*position].ty == *ty,
                (Expr::Caller(own), ty) if integer_range(ty).is_some() => own == ty,
                (Expr::Const(Value::Numeric(digits)), Type::Numeric(Some((_, scale)))) => {
                    digits.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32) <= *scale
                }
                (value, ty) => fits(value, ty),
            }
    }
}

/// Whether the type has an input function that the client does not have.
fn is_respelled(ty: &Type) -> bool {
    match ty {
        Type::Array(element) => is_respelled(element),
        Type::Other(name) => !name.ends_with("citext"),
        _ => false,
    }
}

/// The type that suits every column that a parameter is for.
fn narrowed(declared: &Type, uses: &[&Use]) -> Option<Type> {
    let stored = || uses.iter().filter(|used| used.role != Role::Key);
    let limit = |used: &&Use| if let Type::Text(limit) = used.ty { limit } else { None };
    let first = &uses.first()?.ty;
    match declared {
        Type::Text(_) => Some(Type::Text(Some(stored().filter_map(limit).min()?))),
        // Rounding a key would make it match a row that it does not match in Postgres.
        Type::Numeric(_) if stored().count() < uses.len() => None,
        Type::Numeric(_) | Type::SmallInt | Type::Int | Type::BigInt => {
            uses.iter().all(|used| used.ty == *first).then(|| first.clone())
        }
        _ => None,
    }
}

/// Postgres compares and adds integers of different widths with no cast. A client has two types for them.
fn respell(value: &mut Expr, ty: &Type) {
    match (&*value, ty) {
        (Expr::Const(Value::Int(number)), Type::BigInt) => *value = Expr::Const(Value::BigInt((*number).into())),
        (Expr::Const(Value::BigInt(number)), Type::SmallInt | Type::Int) if let Ok(number) = i32::try_from(*number) => {
            *value = Expr::Const(Value::Int(number));
        }
        _ => {}
    }
}

fn values<'a>(op: &'a mut Op, table: &'a Table) -> Vec<(&'a String, &'a mut Expr, Role)> {
    let keyed = |key: &'a mut Vec<Expr>| table.key.iter().zip(key).map(|(name, value)| (name, value, Role::Key));
    match op {
        Op::Insert { values, .. } => values.iter_mut().map(|(name, value)| (&*name, value, Role::Set)).collect(),
        Op::Delete { key, .. } => keyed(key).collect(),
        Op::Update { key, fields, .. } => {
            let fields = fields.iter_mut().map(|(name, field)| match field {
                FieldOp::Set(value) => (&*name, value, Role::Set),
                FieldOp::Inc { by, .. } => (&*name, by, Role::Amount),
            });
            keyed(key).chain(fields).collect()
        }
    }
}
