//! ShipRel's own verdicts, for the differential battery in `pgrx-tests/battery`.
//!
//! It answers each line of JSON on its standard input with one line of JSON.

mod parse;
mod patches;
mod reads;
mod writes;

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{BufRead, Write};

use serde::Deserialize;
use serde_json::value::RawValue;
use shiprel::manifest::Param;
use shiprel::{Expr, Manifest, Row, Value, format};

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Request<'a> {
    /// What `ship.manifest()` returns, in hex, and who makes the calls that follow. It is answered with the reasons.
    Declare {
        manifest: &'a str,
        user: &'a str,
    },
    /// The rows that queries are asked about.
    Load {
        table: &'a str,
        rows: Vec<Vec<&'a RawValue>>,
    },
    Select(Vec<Call<'a>>),
    Sort(&'a str),
    Mutate(Vec<Call<'a>>),
}

#[derive(Deserialize)]
struct Call<'a> {
    name: &'a str,
    args: BTreeMap<&'a str, &'a RawValue>,
}

#[derive(Default)]
struct Session {
    manifest: Manifest,
    user: String,
    columns: Vec<String>,
    rows: Vec<Row>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut session = Session::default();
    let mut out = std::io::stdout().lock();
    for line in std::io::stdin().lock().lines() {
        writeln!(out, "[{}]", session.answer(serde_json::from_str(&line?)?)?.join(","))?;
    }
    Ok(())
}

impl Session {
    fn answer(&mut self, request: Request) -> Result<Vec<String>, Box<dyn Error>> {
        match request {
            Request::Declare { manifest, user } => {
                self.manifest = format::decode(&const_hex::decode(manifest)?)?;
                self.user = user.to_owned();
                return Ok(self.reasons());
            }
            Request::Load { table, rows } => {
                let columns = &named(&self.manifest.tables, table, |table| &table.name.name).columns;
                let row = |cells: &Vec<&RawValue>| {
                    columns.iter().zip(cells).map(|(column, cell)| parse::value(&column.ty, cell.get())).collect()
                };
                self.rows = rows.iter().map(row).collect();
                self.columns = columns.iter().map(|column| column.name.clone()).collect();
            }
            Request::Select(calls) => return Ok(calls.iter().map(|call| self.select(call)).collect()),
            Request::Sort(query) => return Ok(self.sort(query).iter().map(usize::to_string).collect()),
            Request::Mutate(calls) => return Ok(calls.iter().map(|call| self.mutate(call)).collect()),
        }
        Ok(Vec::new())
    }

    /// What one leaf of an expression stands for, at one position of an op's arrays.
    fn input(&self, leaf: &Expr, args: &[Value], items: &[Value]) -> Option<Expr> {
        Some(match leaf {
            Expr::Column(name) => Expr::Cell(self.columns.iter().position(|column| column == name)?),
            Expr::Param(position) => Expr::Const(args[*position].clone()),
            Expr::Item(position) => Expr::Const(items[*position].clone()),
            Expr::Caller(_) => Expr::Const(Value::Text(self.user.as_str().into())),
            _ => return None,
        })
    }

    /// Fills in the leaves and simplifies nothing, unlike `Filter::bind`.
    fn fill(&self, expr: &Expr, args: &[Value], items: &[Value]) -> Expr {
        self.input(expr, args, items).unwrap_or_else(|| expr.map_children(|child| self.fill(child, args, items)))
    }
}

impl Call<'_> {
    fn values(&self, params: &[Param]) -> Vec<Value> {
        params.iter().map(|param| parse::value(&param.ty, self.args[param.name.as_str()].get())).collect()
    }
}

/// Each list of a manifest is sorted by name.
fn named<'a, T>(list: &'a [T], wanted: &str, name: impl Fn(&T) -> &String) -> &'a T {
    &list[list.binary_search_by(|item| name(item).as_str().cmp(wanted)).expect("the name is declared")]
}
