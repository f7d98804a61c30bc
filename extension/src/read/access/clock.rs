//! The value of the clock, in the session's time zone. Times are in microseconds since 2000.

use pgrx::datum::TimestampWithTimeZone;
use pgrx::{PgSqlErrorCode, pg_sys};
use shiprel::Value;
use shiprel::expr::Clock;

use crate::pg::error::raise;
use crate::pg::statement::own_statement;

/// What `now()` gives.
pub fn now() -> i64 {
    // SAFETY: a plain read of the transaction's state.
    unsafe { pg_sys::GetCurrentTransactionStartTimestamp() }
}

/// What Postgres gives for the clock in this transaction.
pub fn value(clock: Clock) -> Value {
    value_at(clock, now())
}

pub fn value_at(clock: Clock, time: i64) -> Value {
    match clock {
        Clock::Instant { months: 0, days: 0, micros } => Value::TimestampTz(time.saturating_add(micros)),
        Clock::Instant { months, days, micros } => {
            Value::TimestampTz(instant(&select_later(timestamp(time), months, days)[0][0]).saturating_add(micros))
        }
        Clock::Date { days } => select_date(timestamp(time), days)[0][0].clone(),
    }
}

pub fn next_midnight() -> i64 {
    instant(&select_date(timestamp(now()), 1)[0][1])
}

/// Of a `timestamptz` that is not null.
pub fn instant(value: &Value) -> i64 {
    let Value::TimestampTz(micros) = value else { unreachable!("the compiler has checked its type") };
    *micros
}

pub fn timestamp(time: i64) -> TimestampWithTimeZone {
    time.try_into().unwrap_or_else(|_| {
        raise(PgSqlErrorCode::ERRCODE_DATETIME_FIELD_OVERFLOW, "timestamp out of range".to_owned(), None)
    })
}

own_statement!(fn select_later(time: TimestampWithTimeZone, months: i32, days: i32) -> read = "
    SELECT $1 OPERATOR(pg_catalog.+) pg_catalog.make_interval(months => $2, days => $3)");

own_statement!(fn select_date(time: TimestampWithTimeZone, days: i32) -> read = "
    SELECT day, day::pg_catalog.timestamptz FROM (SELECT $1::pg_catalog.date OPERATOR(pg_catalog.+) $2) later (day)");
