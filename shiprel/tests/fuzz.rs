//! Damaged input, made from good input by a seed, gives an error or a value and never a panic.

use fastrand::Rng;
use shiprel::Value;
use shiprel::commit::Collector;
use shiprel::digest::Digest;
use shiprel::fact::{Fact, ShapeId, Version};
use shiprel::format::{self, LOG_FORMAT};
use shiprel::text::{Order, TextOp};
use shiprel::wire::write_value;

const ROUNDS: u64 = 30_000;

/// Gives `read` each damaged copy of `good`, and checks that it takes some and refuses some.
fn fuzz(good: &[u8], read: impl Fn(&[u8]) -> bool) {
    let damaged = |seed| {
        let (mut random, mut bytes) = (Rng::with_seed(seed), good.to_vec());
        for _ in 0..random.usize(1..4) {
            let (at, other) = (random.usize(..bytes.len()), random.usize(..good.len()));
            match random.u8(..4) {
                0 => bytes[at] = random.u8(..),
                1 => bytes[at] = good[other],
                2 => drop(bytes.splice(at..=at, good[other..].iter().copied().take(random.usize(1..12)))),
                _ => drop(bytes.splice(at..at, [0xff; 9].into_iter().take(random.usize(1..10)))),
            }
        }
        bytes
    };
    let taken = (0..ROUNDS).filter(|seed| read(&damaged(*seed))).count() as u64;
    assert!(read(good) && (1..ROUNDS).contains(&taken), "{taken} were taken");
}

#[test]
fn facts() {
    let (shape, version) = (ShapeId(1), |offset| Version { file: 3, block: 4, offset });
    let times = [Value::Date(59), Value::Time(1), Value::TimestampTz(7), Value::Float(0.5)];
    let row = vec![Value::Numeric("1.50".into()), Value::Text("é\n".into()), Value::Array(times.into())];
    let before = vec![(1, Value::Null)];
    let mut log = vec![LOG_FORMAT];
    for fact in [
        Fact::Insert { shape, made: version(5), row: row.clone() },
        Fact::Update { shape, replaced: version(5), made: version(6), row: row.clone(), before },
        Fact::Delete { shape, replaced: version(2), row },
        Fact::Barrier(9),
    ] {
        format::append(&mut log, &fact);
    }
    fuzz(&log, |bytes| {
        let mut collector = Collector::new(1 << 20);
        let Ok(mut facts) = format::items(bytes, LOG_FORMAT) else { return false };
        let is_whole = facts.try_for_each(|fact| fact.map(|fact| collector.add(fact))).is_ok();
        for value in collector.finish().changes.iter().flat_map(|change| change.images()).flatten() {
            let mut json = Vec::new();
            write_value(&mut json, value);
            serde_json::from_slice::<serde_json::Value>(&json).unwrap();
        }
        is_whole
    });
}

#[test]
fn hashes() {
    fuzz("0123456789abcdef".repeat(2).as_bytes(), |bytes| String::from_utf8_lossy(bytes).parse::<Digest>().is_ok());
}

#[test]
fn ops_on_text() {
    let other: TextOp = r#"[1, "😀", -1]"#.parse().unwrap();
    fuzz(r#"[2,"é😀",-3,[4,{"bold":null}],["x",{"link":"a"}]]"#.as_bytes(), |bytes| {
        let Ok(op) = String::from_utf8_lossy(bytes).parse::<TextOp>() else { return false };
        assert_eq!(
            op.then(&other.past(&op, Order::Earlier)).length_after(1 << 40),
            other.then(&op.past(&other, Order::Later)).length_after(1 << 40)
        );
        assert_eq!(op.to_string().parse(), Ok(op));
        true
    });
}
