//! JavaScript counts milliseconds since 1970, and Postgres microseconds since 2000.

const MS_UNTIL_2000: i64 = 946_684_800_000;

pub fn micros(ms: i64) -> i64 {
    ms.saturating_sub(MS_UNTIL_2000).saturating_mul(1000)
}

pub fn millis(micros: i64) -> i64 {
    micros.div_euclid(1000) + MS_UNTIL_2000
}
