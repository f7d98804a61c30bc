//! Which check a call breaks, and what its ops are.

use serde_json::json;
use ship_simulator::database::call::{Call, Inputs};
use ship_simulator::values::parse::Json;
use shiprel::manifest::{Conflict, FieldOp, Op};
use shiprel::value::json;
use shiprel::{Expr, Value};

use crate::Session;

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
        let write = call.write(&self.manifest, Json::Inline).expect("the client checked the call");
        let inputs = self.inputs(&write.args);
        let broken = json!(inputs.broken(&write.checks).map(|check| &check.constraint));
        let mut ops = Vec::new();
        for op in write.ops.iter() {
            ops.extend(inputs.positions(op.each()).iter().map(|items| Place(Inputs { items, ..inputs }).op(op)));
        }
        format!(r#"{{"breaks":{broken},"ops":[{}]}}"#, ops.join(","))
    }
}

/// One position of an op's arrays, in one call.
struct Place<'a>(Inputs<'a>);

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
        let parts: Vec<Value> = key.iter().map(|part| self.0.value(part)).collect();
        format!(r#""key":{}"#, json::array_text(&parts))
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
        json::array_text(&[Value::Text(column.into()), Value::Text(operator.into()), self.0.value(value)])
    }
}
