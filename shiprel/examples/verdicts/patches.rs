//! A patch, as the checks and the op that it stands for.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use shiprel::Expr;
use shiprel::manifest::{Check, FieldOp, Op};

use crate::{Call, Session, parse};

impl Session {
    pub fn patch(&self, call: &Call) -> Option<(Vec<Check>, Op)> {
        let mut patches = self.manifest.tables.iter().filter_map(|table| Some((table, table.patch.as_ref()?)));
        let (table, patch) = patches.find(|(_, patch)| patch.name == call.name)?;
        let [key, set, inc] = ["key", "set", "inc"].map(|part| {
            let given: BTreeMap<&str, &RawValue> = serde_json::from_str(call.args[part].get()).expect("an object");
            let values = table.columns.iter().filter_map(|column| {
                Some((&column.name, parse::value(&column.ty, given.get(column.name.as_str())?.get())))
            });
            values.collect::<BTreeMap<_, _>>()
        });
        let (mut checks, mut fields) = (Vec::new(), Vec::new());
        for field in &patch.fields {
            if let Some(value) = set.get(&field.column) {
                let filled = |check: &Check| self.fill(&check.holds, std::slice::from_ref(value), &[]);
                checks.extend(field.checks.iter().map(|check| Check { holds: filled(check), ..check.clone() }));
                fields.push((field.column.clone(), FieldOp::Set(Expr::Const(value.clone()))));
            } else if let Some(by) = inc.get(&field.column) {
                fields.push((field.column.clone(), FieldOp::Inc { by: Expr::Const(by.clone()), subtract: false }));
            }
        }
        let key = table.key.iter().map(|column| Expr::Const(key[column].clone())).collect();
        Some((checks, Op::Update { table: table.name.clone(), each: Vec::new(), key, guard: None, fields }))
    }
}
