//! Values sort as they do in Postgres.

use std::hash::{BuildHasher, RandomState};

use shiprel::Value;

/// Each inner list holds equal values, and the lists ascend.
fn assert_ascending<T: Copy>(ranks: &[&[T]], value: impl Fn(T) -> Value) {
    let ranked: Vec<_> =
        ranks.iter().enumerate().flat_map(|(rank, equal)| equal.iter().map(move |item| (rank, *item))).collect();
    let hasher = RandomState::new();
    for &(rank, item) in &ranked {
        for &(other_rank, other) in &ranked {
            let (left, right) = (value(item), value(other));
            assert_eq!(left.cmp(&right), rank.cmp(&other_rank), "{left:?} against {right:?}");
            assert_eq!(hasher.hash_one(&left) == hasher.hash_one(&right), rank == other_rank);
        }
    }
}

#[test]
fn numerics_ignore_their_scale() {
    let ranks: [&[&str]; 11] = [
        &["-Infinity"],
        &["-10"],
        &["-9.5"],
        &["-0.01"],
        &["0", "0.00"],
        &["0.13"],
        &["0.131"],
        &["9.99"],
        &["10", "10.0"],
        &["Infinity"],
        &["NaN"],
    ];
    assert_ascending(&ranks, |text| Value::Numeric(text.into()));
}

#[test]
fn floats_have_one_zero_and_nan_on_top() {
    let ranks: [&[f64]; 6] =
        [&[f64::NEG_INFINITY], &[-1.5], &[-0.0, 0.0], &[5e-324], &[f64::INFINITY], &[f64::NAN, -f64::NAN]];
    assert_ascending(&ranks, Value::Float);
}

#[test]
fn text_goes_by_code_point() {
    assert_ascending(&[&[""], &["Zz"], &["a0"], &["\u{ff5e}"], &["😀"]], |text| Value::Text(text.into()));
}

#[test]
fn integers_of_any_width_are_one_family_and_only_spelling_tells_equal_values_apart() {
    assert_eq!(Value::Int(7), Value::BigInt(7));
    assert!(!Value::Numeric("1.0".into()).is_identical(&Value::Numeric("1.00".into())));
}

#[test]
fn integers_lie_among_numerics() {
    let numeric = |text: &str| Value::Numeric(text.into());
    let ranks: [&[&Value]; 11] = [
        &[&numeric("-10000000000000000000")],
        &[&numeric("-9223372036854775809")],
        &[&numeric("-9223372036854775808.5")],
        &[&Value::BigInt(i64::MIN), &numeric("-9223372036854775808.0")],
        &[&Value::Int(-1), &numeric("-1.00")],
        &[&numeric("-0.5")],
        &[&Value::Int(0), &numeric("0.0")],
        &[&numeric("0.5")],
        &[&Value::BigInt(i64::MAX), &numeric("9223372036854775807")],
        &[&numeric("9223372036854775807.1")],
        &[&numeric("9223372036854775808")],
    ];
    assert_ascending(&ranks, Value::clone);
}

#[test]
fn a_date_is_its_midnight_even_past_the_last_timestamp() {
    let ranks: [&[&Value]; 7] = [
        &[&Value::Date(i32::MIN), &Value::Timestamp(i64::MIN)],
        &[&Value::Date(-1), &Value::Timestamp(-86_400_000_000)],
        &[&Value::Timestamp(-1)],
        &[&Value::Date(0), &Value::Timestamp(0)],
        &[&Value::Timestamp(9_223_371_331_199_999_999)],
        &[&Value::Date(2_000_000_000)],
        &[&Value::Date(i32::MAX), &Value::Timestamp(i64::MAX)],
    ];
    assert_ascending(&ranks, Value::clone);
}
