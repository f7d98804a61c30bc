//! JavaScript counts milliseconds since 1970, and Postgres microseconds since 2000.

use shiprel::value::MICROS_PER_DAY;

const MS_UNTIL_2000: i64 = 946_684_800_000;
/// The time for every query that reads the clock. It is when each simulation starts: the first instant of 2027.
pub const QUERY_TIME: i64 = 9862 * MICROS_PER_DAY;

pub fn micros(ms: i64) -> i64 {
    ms.saturating_sub(MS_UNTIL_2000).saturating_mul(1000)
}

pub fn millis(micros: i64) -> i64 {
    micros.div_euclid(1000) + MS_UNTIL_2000
}
