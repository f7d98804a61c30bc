//! Makes what a client predicts for a column the very value that Postgres stores there.
//!
//! A column's length, scale and integer range become those of the parameter that feeds it, so the
//! client refuses or rounds an argument at the call.

use std::mem::discriminant;

use shiprel::expr::{Comparison, Function};
use shiprel::kinds::Proof;
use shiprel::manifest::{Conflict, FieldOp, Op, Param};
use shiprel::value::Type;
use shiprel::{Expr, Value};

use super::ops::Write;
use crate::catalog::Catalog;
use crate::catalog::table::{Attribute, Table};
use crate::catalog::types::{integer_range, is_comparable};
use crate::compile::expr::column::fits;
use crate::pg::problem::{Outcome, unsupported};

/// Adds to `proof` where that cannot be done.
pub fn fit(catalog: &Catalog, writes: &mut [Write], params: &mut [Param], proof: &mut Proof) -> Outcome<()> {
    let mut uses = Vec::new();
    for Write { table, ops } in writes {
        let table: &Table = table;
        for op in ops {
            let each = op.each().to_vec();
            for (name, value, role) in values(op, table) {
                let column = table.named(name);
                let ty = catalog.type_of(column.type_oid.0, column.modifier);
                respell(value, &ty);
                let used =
                    |value: &Expr, is_item| Use { table, column, ty: ty.clone(), value: value.clone(), is_item, role };
                match value {
                    Expr::Item(position) => match &each[*position] {
                        Expr::Array(listed) => uses.extend(listed.iter().map(|value| used(value, false))),
                        array => uses.push(used(array, true)),
                    },
                    Expr::Apply(Function::Trim, _) | Expr::Caller(_)
                        if let (Role::Set, Type::Text(Some(limit))) = (role, &ty) =>
                    {
                        let length = Expr::Apply(Function::Length, value.clone().into());
                        let limit = Expr::Const(Value::Int(limit.cast_signed()));
                        proof.require(
                            &format!("length of {name}"),
                            Expr::Compare(length.into(), Comparison::Le, limit.into()),
                            &each,
                        );
                    }
                    value => uses.push(used(value, false)),
                }
            }
        }
    }
    if let Some(Use { column, .. }) = uses.iter().find(|used| used.role == Role::Key && !used.is_alike(params)) {
        unsupported!("it compares key column \"{}\" with a value of another type", column.name;
            "Give the parameter the column's type.");
    }
    for (position, param) in params.iter_mut().enumerate() {
        let own: Vec<_> = uses.iter().filter(|used| used.value == Expr::Param(position)).collect();
        narrow(position, param, &own, proof);
    }
    for used in uses.iter().filter(|used| !used.is_exact(catalog, params)) {
        let (column, table) = (&used.column.name, &used.table.name);
        proof.object(format!(
            "Postgres can respell, round or refuse a value for column \"{column}\" of table \"{table}\"."
        ));
    }
    Ok(())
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
    /// `value` is an array, and the column takes each of its elements.
    is_item: bool,
    role: Role,
}

impl Use<'_> {
    fn given<'p>(&self, param: &'p Param) -> &'p Type {
        match &param.ty {
            Type::Array(element) if self.is_item => element,
            whole => whole,
        }
    }

    /// Whether the client can look a row up by this value. It holds `1` and `1.0` as different keys.
    fn is_alike(&self, params: &[Param]) -> bool {
        fn suits(value: &Value, ty: &Type) -> bool {
            match value {
                Value::Array(items) => items.iter().all(|item| suits(item, ty)),
                Value::Numeric(_) => matches!(ty, Type::Numeric(_)),
                Value::Date(_) => *ty == Type::Date,
                Value::Timestamp(_) => *ty == Type::Timestamp,
                _ => true,
            }
        }
        let is_like = |other: &Type| discriminant(other) == discriminant(&self.ty) || is_comparable(other, &self.ty);
        match &self.value {
            Expr::Param(position) => is_like(self.given(&params[*position])),
            Expr::Caller(ty) => is_like(ty),
            Expr::Const(value) => suits(value, &self.ty),
            _ => true,
        }
    }

    fn is_exact(&self, catalog: &Catalog, params: &[Param]) -> bool {
        let is_folded = matches!(self.value, Expr::Const(_)) && self.role == Role::Set;
        if is_folded || self.role == Role::Key {
            return true;
        }
        let given = |position: &usize| self.given(&params[*position]);
        let limits_elements =
            matches!((&self.value, &self.ty), (Expr::Param(_), Type::Array(element)) if has_limit(element));
        (limits_elements || !catalog.rounds(self.column.type_oid.0, self.column.modifier))
            && !is_respelled(&self.ty)
            && match (&self.value, &self.ty) {
                (Expr::Param(position), Type::Text(Some(limit))) => {
                    matches!(given(position), Type::Text(Some(own)) if own <= limit)
                }
                (Expr::Param(_), Type::Text(None)) => true,
                (Expr::Param(position), ty) => given(position) == ty,
                (Expr::Caller(own), ty) if integer_range(ty).is_some() => own == ty,
                (Expr::Const(Value::Numeric(digits)), Type::Numeric(Some((_, scale)))) => {
                    digits.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32) <= *scale
                }
                (value, ty) => fits(value, ty),
            }
    }
}

fn has_limit(ty: &Type) -> bool {
    matches!(ty, Type::Text(Some(_)) | Type::Numeric(Some(_)))
}

/// Whether the type has an input function that the client does not have.
fn is_respelled(ty: &Type) -> bool {
    match ty {
        Type::Array(element) => is_respelled(element),
        Type::Other(_) => true,
        _ => false,
    }
}

/// Gives a parameter, or its elements, the type of the columns that it is for.
fn narrow(position: usize, param: &mut Param, uses: &[&Use], proof: &mut Proof) {
    let whole = Expr::Param(position);
    let (declared, value) = match &mut param.ty {
        Type::Array(element) if uses.iter().all(|used| used.is_item) => (&mut **element, Expr::Item(0)),
        declared => (declared, whole.clone()),
    };
    let Some(ty) = narrowed(declared, uses) else { return };
    if let (Some((min, max)), Some((_, wider))) = (integer_range(declared), integer_range(&ty))
        && max < wider
    {
        let bound = |how, to| Expr::Compare(value.clone().into(), how, Expr::Const(Value::BigInt(to)).into());
        let within = Expr::And(vec![bound(Comparison::Ge, min), bound(Comparison::Le, max)]);
        proof.require(&format!("range of {}", param.name), within, &[whole]);
    }
    *declared = ty;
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
        Type::Array(_) if matches!(first, Type::Array(element) if has_limit(element)) => {
            (stored().filter(|used| used.ty == *first && !used.is_item).count() == uses.len()).then(|| first.clone())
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
    let assigned = |fields: &'a mut Vec<(String, FieldOp)>| {
        fields.iter_mut().map(|(name, field)| match field {
            FieldOp::Set(value) => (&*name, value, Role::Set),
            FieldOp::Inc { by, .. } => (&*name, by, Role::Amount),
        })
    };
    match op {
        Op::Insert { values, on_conflict, .. } => {
            let mut all: Vec<_> = values.iter_mut().map(|(name, value)| (&*name, value, Role::Set)).collect();
            if let Some(Conflict::DoUpdate { fields, .. }) = on_conflict {
                all.extend(assigned(fields));
            }
            all
        }
        Op::Delete { key, .. } => keyed(key).collect(),
        Op::Update { key, fields, .. } => keyed(key).chain(assigned(fields)).collect(),
    }
}
