//! A call's arguments, and the expressions that read them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use shiprel::expr::eval::unnest;
use shiprel::log::fact::Refusal;
use shiprel::manifest::{Check, Column, FieldOp, Op, Param, Patch, Table};
use shiprel::value::Type;
use shiprel::{Expr, Manifest, Value};

use crate::values::parse::Json;
use crate::values::{cast, parse};

/// A query or a write, as the protocol names it.
#[derive(Clone, Copy, Deserialize)]
pub struct Call<'a> {
    #[serde(borrow)]
    pub name: &'a RawValue,
    pub args: &'a RawValue,
}

/// A mutation or a patch, with its arguments. An edit of a document predicts no row, and so has no ops.
#[derive(Default)]
pub struct Write<'m> {
    pub args: Vec<Value>,
    pub checks: Cow<'m, [Check]>,
    pub ops: Cow<'m, [Op]>,
}

/// All that an expression may read besides the row.
#[derive(Clone, Copy, Default)]
pub struct Inputs<'a> {
    pub args: &'a [Value],
    pub items: &'a [Value],
    pub user: Option<&'a str>,
    /// Microseconds since 2000.
    pub now: i64,
}

pub type Members<'a> = BTreeMap<String, &'a RawValue>;

impl<'a> Call<'a> {
    pub fn name(&self) -> String {
        serde_json::from_str(self.name.get()).unwrap_or_default()
    }

    pub fn values(&self, params: &[Param], form: Json) -> Result<Vec<Value>, Refusal> {
        let given = members(self.args)?;
        let value = |param: &Param| match given.get(&param.name) {
            Some(json) => read(&param.name, &param.ty, json, form),
            None => {
                param.default.clone().ok_or_else(|| Refusal::new("22023", format!("\"{}\" is missing", param.name)))
            }
        };
        params.iter().map(value).collect()
    }

    pub fn write<'m>(&self, manifest: &'m Manifest, form: Json) -> Result<Write<'m>, Refusal> {
        let name = self.name();
        if let Some(mutation) = manifest.mutations.iter().find(|mutation| mutation.name == name) {
            let args = self.values(&mutation.params, form)?;
            return Ok(Write { args, checks: (&mutation.checks).into(), ops: (&mutation.ops).into() });
        }
        if name == shiprel::text::WRITE {
            return Ok(Write::default());
        }
        let mut patches = manifest.tables.iter().filter_map(|table| Some((table, table.patch.as_ref()?)));
        let found = patches.find(|(_, patch)| patch.name == name);
        let (table, patch) =
            found.ok_or_else(|| Refusal::new("42883", format!("mutation \"{name}\" does not exist")))?;
        self.patch(table, patch, form)
    }

    /// A patch, as the checks and the op that it stands for.
    fn patch(&self, table: &Table, patch: &Patch, form: Json) -> Result<Write<'static>, Refusal> {
        let parts = members(self.args)?;
        let part = |name: &str| parts.get(name).map_or(Ok(Members::new()), |part| members(part));
        let (key, set, inc) = (part("key")?, part("set")?, part("inc")?);
        let given = |part: &Members, name: &String| {
            let column = table.columns.iter().find(|column| column.name == *name);
            part.get(name).zip(column).map(|(json, column)| read(name, &column.ty, json, form)).transpose()
        };
        let (mut checks, mut fields) = (Vec::new(), Vec::new());
        for field in &patch.fields {
            if let Some(value) = given(&set, &field.column)? {
                let inputs = Inputs { args: std::slice::from_ref(&value), ..Inputs::default() };
                checks.extend(
                    field.checks.iter().map(|check| Check { holds: inputs.fill(&check.holds, &[]), ..check.clone() }),
                );
                fields.push((field.column.clone(), FieldOp::Set(Expr::Const(value))));
            } else if let Some(by) = given(&inc, &field.column)? {
                fields.push((field.column.clone(), FieldOp::Inc { by: Expr::Const(by), subtract: false }));
            }
        }
        let key = table.key.iter().map(|name| Ok(Expr::Const(given(&key, name)?.unwrap_or(Value::Null))));
        let key = key.collect::<Result<_, Refusal>>()?;
        let op = Op::Update { table: table.name.clone(), each: Vec::new(), key, guard: None, fields };
        Ok(Write { args: Vec::new(), checks: checks.into(), ops: vec![op].into() })
    }
}

impl Inputs<'_> {
    /// `expr` over the cells of a row with these columns. Unlike `Filter::bind`, it simplifies nothing.
    pub fn fill(&self, expr: &Expr, columns: &[Column]) -> Expr {
        match expr {
            Expr::Column(name) => {
                columns.iter().position(|column| column.name == *name).map_or(Expr::Const(Value::Null), Expr::Cell)
            }
            Expr::Param(position) => Expr::Const(self.args[*position].clone()),
            Expr::Item(position) => Expr::Const(self.items[*position].clone()),
            Expr::Now => Expr::Const(Value::TimestampTz(self.now)),
            Expr::Caller(ty) => match self.user {
                Some(user) => Expr::Const(parse::text(ty, user).unwrap_or(Value::Null)),
                None => expr.clone(),
            },
            _ => expr.map_children(|child| self.fill(child, columns)),
        }
    }

    pub fn value(&self, expr: &Expr) -> Value {
        self.fill(expr, &[]).eval(&[]).into_owned()
    }

    /// The rows that `unnest` makes of the arrays, or one empty row if there are none.
    pub fn positions(&self, each: &[Expr]) -> Vec<Vec<Value>> {
        if each.is_empty() {
            return vec![Vec::new()];
        }
        let arrays: Vec<_> = each.iter().map(|array| self.value(array)).collect();
        unnest(arrays.iter()).into_iter().map(|items| items.into_iter().cloned().collect()).collect()
    }

    /// The first of `checks` that these arguments break.
    pub fn broken<'c>(&self, checks: &'c [Check]) -> Option<&'c Check> {
        checks.iter().find(|check| {
            let positions = self.positions(&check.each);
            positions.iter().any(|items| Inputs { items, ..*self }.value(&check.holds) == Value::Bool(false))
        })
    }
}

pub fn members(object: &RawValue) -> Result<Members<'_>, Refusal> {
    serde_json::from_str(object.get()).map_err(|_| Refusal::new("22023", format!("expected an object, not {object}")))
}

pub fn read(name: &str, ty: &Type, json: &RawValue, form: Json) -> Result<Value, Refusal> {
    let value = parse::value(ty, json.get(), form).and_then(|value| cast::cast(&value, ty));
    value.ok_or_else(|| Refusal::new("22P02", format!("\"{name}\" of type {ty} cannot be {json}")))
}
