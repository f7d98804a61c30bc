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
