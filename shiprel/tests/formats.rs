//! Pins what is stored and what is sent. A failure here needs a new format version, not a new expectation.

use shiprel::Value;
use shiprel::format::{self, FormatError};
use shiprel::log::fact::{Confirmation, Fact, Outcome, Part, Receipt, Refusal, Seal, ShapeId, Version};
use shiprel::log::note::Note;
use shiprel::protocol::digest::{Digest, RowHash};
use shiprel::value::json::{postgres_date_text, write_value};

/// Each value, its bytes in the log, and its JSON.
fn values() -> Vec<(Value, &'static str, &'static str)> {
    vec![
        (Value::Null, "00", "null"),
        (Value::Bool(true), "0101", "true"),
        (Value::Int(-2), "0203", "-2"),
        (Value::BigInt(9_007_199_254_740_993), "038280808080808020", r#""9007199254740993""#),
        (Value::Real(0.1), "04cdcccc3d", r#""0.1""#),
        (Value::Float(f64::NEG_INFINITY), "05000000000000f0ff", r#""-Infinity""#),
        (Value::Numeric("1.50".into()), "0604312e3530", r#""1.50""#),
        (Value::Text("é\n\"".into()), "0704c3a90a22", r#""é\n\"""#),
        (Value::Uuid([0xab; 16]), "08abababababababababababababababab", r#""abababab-abab-abab-abab-abababababab""#),
        (Value::Date(59), "0976", r#""2000-02-29""#),
        (Value::Time(1), "0a02", r#""00:00:00.000001""#),
        (Value::Timestamp(-1), "0b01", r#""1999-12-31T23:59:59.999999""#),
        (Value::TimestampTz(0), "0c00", r#""2000-01-01T00:00:00.000000Z""#),
        (Value::Bytes([0, 255].into()), "0d0200ff", r#""\\x00ff""#),
        (Value::Array(vec![Value::Null, Value::Int(1)]), "0e02000202", "[null,1]"),
    ]
}

fn json(value: &Value) -> String {
    let mut bytes = Vec::new();
    write_value(&mut bytes, value);
    String::from_utf8(bytes).unwrap()
}

#[test]
fn every_value_keeps_its_bytes_and_its_json() {
    for (value, stored, sent) in values() {
        let mut bytes = Vec::new();
        format::append(&mut bytes, &value);
        assert_eq!((const_hex::encode(bytes).as_str(), json(&value).as_str()), (stored, sent));
    }
}

#[test]
fn a_log_row_of_each_format_reads() {
    let (shape, row) = (ShapeId(1), vec![Value::Int(1)]);
    let version = |offset| Version { file: 3, block: 4, offset };
    let refusal = Refusal { sqlstate: "23514".into(), message: "m".into(), constraint: Some("c".into()) };
    let receipt = Receipt {
        user: "u".into(),
        write: Some(("w".into(), 7)),
        mutation: "f".into(),
        outcome: Some(Outcome::Refused(refusal)),
    };
    let seal = Seal { part: Part::Before(vec![2]), keys: vec![3], bytes: vec![10] };
    let (facts, stored): (Vec<_>, String) = [
        (Fact::Insert { shape, made: version(5), row: row.clone() }, "0002030405010202"),
        (
            Fact::Update {
                shape,
                replaced: version(5),
                made: version(6),
                row: row.clone(),
                before: vec![(0, Value::Null)],
            },
            "0102030405030406010202010000",
        ),
        (Fact::Delete { shape, replaced: version(6), row }, "0202030406010202"),
        (Fact::Reset(shape), "0302"),
        (Fact::Redeclared, "04"),
        (Fact::Receipt(receipt), "0501750101770701660100053233353134016d010163"),
        (Fact::Barrier(9), "0609"),
        (Fact::Sealed(Fact::Redeclared.into(), vec![seal]), "0804010101020106010a"),
        (Fact::Expired, "09"),
    ]
    .into_iter()
    .unzip();
    let bytes = const_hex::decode(format!("01{stored}")).unwrap();
    assert_eq!(format::log_items(&bytes).unwrap().collect::<Result<Vec<Fact>, _>>().unwrap(), facts);

    let bytes = const_hex::decode(format!("02{stored}0a02070302")).unwrap();
    let added = vec![Fact::AwaitsStandby(Confirmation::Applied), Fact::Note(Note::DeviceTime(1))];
    let facts = [facts, added].concat();
    assert_eq!(format::log_items(&bytes).unwrap().collect::<Result<Vec<Fact>, _>>().unwrap(), facts);
}

#[test]
fn a_row_of_another_format_or_cut_short_is_an_error() {
    assert!(matches!(format::log_items::<Fact>(&[3, 4]), Err(FormatError::Version { found: 3, .. })));
    let read: Vec<_> = format::log_items::<Fact>(&[1, 4, 0, 2]).unwrap().collect();
    assert!(matches!(read[..], [Ok(Fact::Redeclared), Err(FormatError::Damaged(_))]));
}

#[test]
fn dates_outside_the_common_era_go_out_and_come_back() {
    for (days, sent, read) in [
        (-746_117, "-000043-03-15", "0044-03-15 BC"),
        (-730_120, "+000000-12-31", "0001-12-31 BC"),
        (3_652_425, "+012000-01-01", "12000-01-01"),
        (36_584, "2100-03-01", "2100-03-01"),
        (i32::MIN, "-infinity", "-infinity"),
    ] {
        assert_eq!(json(&Value::Date(days)), format!("\"{sent}\""));
        assert_eq!(postgres_date_text(sent), read);
    }
}

#[test]
fn a_digest_kept_row_by_row_equals_one_made_at_once() {
    let hash =
        |key: u32, version: u32| RowHash::new(format!("[{key}]").as_bytes(), format!("[{key},{version}]").as_bytes());
    let before = Digest::of((0..100).map(|key| hash(key, 0)), 8);
    let mut kept = before.clone();
    kept.remove(hash(7, 0));
    kept.add(hash(7, 1));
    assert_eq!(kept, Digest::of((0..100).map(|key| hash(key, u32::from(key == 7))), 8));
    let differing: Vec<_> = (0..8).filter(|&bucket| kept.differences(&before)[bucket]).collect();
    assert_eq!(differing, [hash(7, 1).bucket(8)]);
}

#[test]
fn hashes_need_a_power_of_two_of_whole_buckets() {
    let parses = |digits: usize| "0".repeat(digits).parse::<Digest>().is_ok();
    assert_eq!([0, 8, 16, 48, 64, 16 * 4096, 16 * 8192].map(parses), [false, false, true, false, true, true, false]);
}
