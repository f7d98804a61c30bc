//! ShipRel's own verdicts, for the differential battery in `pgrx-tests/battery`.
//!
//! It answers each line of JSON on its standard input with one line of JSON.

mod reads;
mod writes;

use std::error::Error;
use std::io::{BufRead, Write};

use serde::Deserialize;
use serde_json::value::RawValue;
use ship_simulator::database::call::{Call, Inputs};
use ship_simulator::values::parse::{self, Json};
use shiprel::manifest::Column;
use shiprel::{Manifest, Row, Value, format};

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

#[derive(Default)]
struct Session {
    manifest: Manifest,
    user: String,
    columns: Vec<Column>,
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
                    let values = columns
                        .iter()
                        .zip(cells)
                        .map(|(column, cell)| parse::value(&column.ty, cell.get(), Json::Inline));
                    values.collect::<Option<Row>>().expect("each cell is of its column's type")
                };
                self.rows = rows.iter().map(row).collect();
                self.columns = columns.clone();
            }
            Request::Select(calls) => return Ok(calls.iter().map(|call| self.select(call)).collect()),
            Request::Sort(query) => return Ok(self.sort(query).iter().map(usize::to_string).collect()),
            Request::Mutate(calls) => return Ok(calls.iter().map(|call| self.mutate(call)).collect()),
        }
        Ok(Vec::new())
    }

    fn inputs<'a>(&'a self, args: &'a [Value]) -> Inputs<'a> {
        Inputs { args, user: Some(&self.user), ..Inputs::default() }
    }
}

/// Each list of a manifest is sorted by name.
fn named<'a, T>(list: &'a [T], wanted: &str, name: impl Fn(&T) -> &String) -> &'a T {
    &list[list.binary_search_by(|item| name(item).as_str().cmp(wanted)).expect("the name is declared")]
}
