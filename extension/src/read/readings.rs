//! `ship.read`: what views ask of Postgres when facts are not enough.

use std::time::Instant;

use pgrx::pg_extern;
use shiprel::manifest::Strategy;
use shiprel::protocol::rpc::{Found, Limits, Reading};
use shiprel::{Value, format};

use super::{lookup, prepared, select, totals};
use crate::pg::convert::decode;
use crate::pg::deadline::{self, Stopped};
use crate::request::identity;

/// The call ends once its answers take this part of what one may.
const CALL_SHARE: usize = 4;

#[pg_extern(sql = false)]
fn read(readings: &[u8]) -> Vec<u8> {
    let (limits, readings): (Limits, Vec<Reading>) = decode(readings);
    let (mut results, mut size_bytes, began) = (Vec::new(), 0, Instant::now());
    for reading in &readings {
        let found = answer(reading, limits);
        if let Found::Rows(rows) = &found {
            size_bytes += rows.iter().flatten().map(Value::size_bytes).sum::<usize>();
        }
        results.push(found);
        if began.elapsed().as_millis() >= limits.time_ms.into() || size_bytes > limits.size_bytes / CALL_SHARE {
            break;
        }
    }
    format::encode(&results)
}

fn answer(reading: &Reading, Limits { time_ms, size_bytes }: Limits) -> Found {
    match reading {
        Reading::Lookup { shape, cell, values, most_rows } => {
            let rows = deadline::within(time_ms, || lookup::rows(*shape, *cell, values, *most_rows, size_bytes));
            rows.ok().flatten().map_or(Found::Unknown, Found::Rows)
        }
        Reading::Select { identity, call, select } => {
            let read = || match prepared::strategy(&call.name) {
                Strategy::Aggregate => totals::select(identity, call, select, size_bytes),
                _ => select::rows(identity, call, select, size_bytes),
            };
            match deadline::within(time_ms, || identity::assume(identity, read)) {
                Ok(rows) => Found::Rows(rows),
                Err(Stopped::Late) => Found::Refused(None),
                Err(Stopped::Failed(failure)) => Found::Refused(Some(failure.refusal(&identity.user))),
            }
        }
    }
}
