//! One row's history in a log of 5,000,000 facts. The floor is the same in a log of 5,000.

use std::time::Instant;

use anyhow::ensure;

use crate::report::Figure;
use crate::samples::Samples;
use crate::stack::Stack;

/// How many changes each of the rows that are read has, each in a transaction with other rows' changes.
const CHANGES: i32 = 10;
const READ_ROWS: i32 = 50;
const ROWS_PER_COMMIT: i32 = 500;

pub async fn run(stack: &Stack) -> anyhow::Result<Figure> {
    stack.sql.batch_execute("TRUNCATE ship.log, ship.trail").await?;
    let floor = with_log_of(stack, 0, 5_000).await?;
    let ship = with_log_of(stack, 5_000, 5_000_000).await?;
    stack.sql.batch_execute("TRUNCATE readings, ship.log, ship.trail").await?;
    Ok(Figure::against_floor("history_5m".into(), ship, floor, 2.0))
}

/// Fills the log from `facts` to `total`, with the changes of the rows that are read spread evenly through it.
async fn with_log_of(stack: &Stack, facts: i32, total: i32) -> anyhow::Result<f64> {
    let rows = facts..facts + (total - facts) / CHANGES;
    for change in 0..CHANGES {
        for first in rows.clone().step_by(ROWS_PER_COMMIT as usize) {
            let write = "INSERT INTO readings SELECT n, id(0, 1), $3 FROM generate_series($1::int, $2::int) n
                         ON CONFLICT (id) DO UPDATE SET value = excluded.value";
            stack.sql.execute(write, &[&first, &(rows.end.min(first + ROWS_PER_COMMIT) - 1), &change]).await?;
        }
    }
    stack.settle().await?;
    stack.sql.batch_execute(r#"SET ROLE ship_user; SET request.jwt.claims = '{"sub": "1"}'"#).await?;
    let read = stack.sql.prepare("SELECT count(*)::int FROM ship.changes('readings', $1::int, 'value')").await?;
    let mut samples = Samples::default();
    for row in rows.clone().step_by(rows.len() / READ_ROWS as usize).cycle().take(10 * READ_ROWS as usize) {
        let started = Instant::now();
        let changes: i32 = stack.sql.query_one(&read, &[&row]).await?.get(0);
        samples.push_time(started.elapsed());
        ensure!(changes == CHANGES, "row {row} has {changes} changes");
    }
    stack.sql.batch_execute("RESET ROLE; RESET request.jwt.claims").await?;
    Ok(samples.median())
}
