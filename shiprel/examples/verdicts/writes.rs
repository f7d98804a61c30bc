//! Which check a call breaks, and what its ops are.

use serde_json::json;
use shiprel::manifest::{Check, Conflict, FieldOp, Op};
use shiprel::{Expr, Value, wire};

use crate::{Call, Session, named};

impl Session {
    /// Why each mutation and patch is not accepted.
    pub fn reasons(&self) -> Vec<String> {
        let mutations = self.manifest.mutations.iter().map(|each| (&each.name, each.reasons.clone()));
        let patches = self.manifest.tables.iter().filter_map(|table| table.patch.as_ref());
        let patches =
            patches.map(|each| (&each.name, each.fields.iter().flat_map(|field| field.reasons.clone()).collect()));
        mutations
            .chain(patches)
            .map(|(name, reasons)| json!({ "name": name, "reasons": reasons }).to_string())
            .collect()
    }

    pub fn mutate(&self, call: &Call) -> String {
        if let Some((checks, op)) = self.patch(call) {
            return self.verdict(&checks, &[op], &[]);
        }
        let mutation = named(&self.manifest.mutations, call.name, |mutation| &mutation.name);
        self.verdict(&mutation.checks, &mutation.ops, &call.values(&mutation.params))
    }

    fn verdict(&self, checks: &[Check], declared: &[Op], args: &[Value]) -> String {
        let breaks = |check: &&Check| {
            let positions = self.positions(&check.each, args);
            positions.iter().any(|items| self.fill(&check.holds, args, items).truth(&[]) == Some(false))
        };
        let broken = json!(checks.iter().find(breaks).map(|check| &check.constraint));
        let mut ops = Vec::new();
        for op in declared {
            ops.extend(self.positions(op.each(), args).iter().map(|items| Place { session: self, args, items }.op(op)));
        }
        format!(r#"{{"breaks":{broken},"ops":[{}]}}"#, ops.join(","))
    }

    /// The rows that `unnest` makes of the arrays, or one empty row if there are none.
    fn positions(&self, each: &[Expr], args: &[Value]) -> Vec<Vec<Value>> {
        let items = |array| match self.fill(array, args, &[]).eval(&[]).into_owned() {
            Value::Array(items) => items,
            _ => Vec::new(),
        };
        let arrays: Vec<Vec<Value>> = each.iter().map(items).collect();
        let row = |at| arrays.iter().map(|array| array.get(at).cloned().unwrap_or(Value::Null)).collect();
        (0..arrays.iter().map(Vec::len).max().unwrap_or(1)).map(row).collect()
    }
}

/// One position of an op's arrays, in one call.
struct Place<'a> {
    session: &'a Session,
    args: &'a [Value],
    items: &'a [Value],
}

impl Place<'_> {
    /// An insert's `values` and an update's `fields` are lists of `[column, operator, value]`. An upsert has both.
    fn op(&self, op: &Op) -> String {
        let (verb, table, members) = match op {
            Op::Insert { table, values, on_conflict, .. } => {
                let values = values.iter().map(|(name, value)| self.field(name, "=", value));
                let values = format!(r#""values":[{}]"#, values.collect::<Vec<_>>().join(","));
                match on_conflict {
                    None => ("insert", table, values),
                    Some(Conflict::DoNothing) => ("upsert", table, format!("{values},{}", self.fields(&[]))),
                    Some(Conflict::DoUpdate { fields, .. }) => {
                        ("upsert", table, format!("{values},{}", self.fields(fields)))
                    }
                }
            }
            Op::Update { table, key, fields, .. } => {
                ("update", table, format!("{},{}", self.key(key), self.fields(fields)))
            }
            Op::Delete { table, key, .. } => ("delete", table, self.key(key)),
        };
        format!(r#"{{"verb":"{verb}","table":"{}",{members}}}"#, table.name)
    }

    fn key(&self, key: &[Expr]) -> String {
        let parts: Vec<Value> = key.iter().map(|part| self.value(part)).collect();
        format!(r#""key":{}"#, wire::array_text(&parts))
    }

    fn fields(&self, fields: &[(String, FieldOp)]) -> String {
        let fields = fields.iter().map(|(name, field)| match field {
            FieldOp::Set(value) => self.field(name, "=", value),
            FieldOp::Inc { by, subtract } => self.field(name, if *subtract { "-" } else { "+" }, by),
        });
        format!(r#""fields":[{}]"#, fields.collect::<Vec<_>>().join(","))
    }

    /// The clock has no value here, so its operator is "now".
    fn field(&self, column: &str, operator: &str, value: &Expr) -> String {
        let operator = if *value == Expr::Now { "now" } else { operator };
        wire::array_text(&[Value::Text(column.into()), Value::Text(operator.into()), self.value(value)])
    }

    fn value(&self, expr: &Expr) -> Value {
        self.session.fill(expr, self.args, self.items).eval(&[]).into_owned()
    }
}
