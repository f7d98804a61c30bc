//! A row of the log, and all that a node does with it before routing.

use shiprel::Value;
use shiprel::format::{self, LOG_FORMAT};
use shiprel::log::commit::Collector;
use shiprel::log::fact::{Fact, Outcome, Receipt, ShapeId, Version};
use shiprel::value::json::write_value;

use crate::target::Target;

pub const TARGET: Target = Target { name: "facts", check, seeds };

fn seeds() -> Vec<Vec<u8>> {
    let (shape, version) = (ShapeId(1), |offset| Version { file: 3, block: 4, offset });
    let times = [Value::Date(59), Value::Time(1), Value::TimestampTz(7), Value::Float(0.5)];
    let row = vec![Value::Numeric("1.50".into()), Value::Text("é\n".into()), Value::Array(times.into())];
    let (before, outcome) = (vec![(1, Value::Null)], Some(Outcome::Returned("[]".to_owned())));
    vec![encode(&[
        Fact::Insert { shape, made: version(5), row: row.clone() },
        Fact::Update { shape, replaced: version(5), made: version(6), row: row.clone(), before },
        Fact::Delete { shape, replaced: version(2), row },
        Fact::Receipt(Receipt { user: "ana".into(), write: Some(("tab".into(), 7)), mutation: "add".into(), outcome }),
        Fact::Barrier(9),
    ])]
}

fn check(bytes: &[u8]) -> bool {
    let Some(facts) = decode(bytes) else { return false };
    let encoded = encode(&facts);
    assert_eq!(decode(&encoded).as_deref().map(encode), Some(encoded));

    let mut collector = Collector::new(1 << 20);
    facts.into_iter().for_each(|fact| collector.add(fact));
    let changes = collector.finish().changes;
    let values: Vec<_> = changes.iter().flat_map(|change| change.images()).flatten().collect();
    for (value, next) in values.iter().zip(values.iter().cycle().skip(1)) {
        let mut json = Vec::new();
        write_value(&mut json, value);
        serde_json::from_slice::<&serde_json::value::RawValue>(&json).unwrap();
        assert_eq!(value.cmp(next), next.cmp(value).reverse());
    }
    true
}

fn decode(bytes: &[u8]) -> Option<Vec<Fact>> {
    format::log_items(bytes).and_then(Iterator::collect).ok()
}

fn encode(facts: &[Fact]) -> Vec<u8> {
    let mut row = vec![LOG_FORMAT];
    facts.iter().for_each(|fact| format::append(&mut row, fact));
    row
}
