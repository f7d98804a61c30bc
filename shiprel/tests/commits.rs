//! A transaction's facts, in any order, net to the difference between its start and its end.

use std::collections::BTreeMap;

use fastrand::Rng;
use shiprel::log::commit::Collector;
use shiprel::log::fact::{Fact, ShapeId, Version};
use shiprel::{Row, Value};

const SHAPE: ShapeId = ShapeId(1);

fn version(block: u32) -> Version {
    Version { file: 1, block, offset: 1 }
}

/// Inserts, updates, rekeys and deletes at random, as Postgres would report it.
fn transact(rng: &mut Rng, table: &mut BTreeMap<Value, (Version, Row)>) -> Vec<Fact> {
    let mut step = |n: u32| {
        let (key, new_key, made) = (Value::Int(rng.i32(0..5)), Value::Int(rng.i32(0..5)), version(n));
        let old = table.remove(&key);
        let key = if old.is_some() && !table.contains_key(&new_key) { new_key } else { key };
        let row = vec![key.clone(), Value::BigInt(n.into())];
        let fact = match old {
            Some((replaced, row)) if rng.bool() => return Fact::Delete { shape: SHAPE, replaced, row },
            Some((replaced, old)) => {
                Fact::Update { shape: SHAPE, replaced, made, row: row.clone(), before: (0..).zip(old).collect() }
            }
            None => Fact::Insert { shape: SHAPE, made, row: row.clone() },
        };
        table.insert(key, (made, row));
        fact
    };
    (100..112).map(&mut step).collect()
}

#[test]
fn facts_in_any_order_net_to_the_final_table() {
    for seed in 0..2000 {
        let rng = &mut Rng::with_seed(seed);
        let stored = |key: i32| (Value::Int(key), (version(key as u32), vec![Value::Int(key), Value::Null]));
        let mut table: BTreeMap<_, _> = (0..3).map(stored).collect();
        let rows = |table: &BTreeMap<Value, (Version, Row)>| {
            table.values().map(|(_, row)| (row[0].clone(), row.clone())).collect()
        };
        let mut replica: BTreeMap<Value, Row> = rows(&table);

        let mut facts = transact(rng, &mut table);
        rng.shuffle(&mut facts);
        let mut collector = Collector::new(usize::MAX);
        facts.into_iter().for_each(|fact| collector.add(fact));
        let changes = collector.finish().changes;

        for old in changes.iter().flat_map(|change| &change.old) {
            assert_eq!(replica.remove(&old[0]).as_ref(), Some(old), "seed {seed}");
        }
        for new in changes.iter().flat_map(|change| &change.new) {
            assert_eq!(replica.insert(new[0].clone(), new.clone()), None, "seed {seed}");
        }
        assert_eq!(replica, rows(&table), "seed {seed}");
    }
}

#[test]
fn a_transaction_past_the_limit_keeps_only_which_tables_it_touched() {
    let mut collector = Collector::new(1000);
    (0..1000).for_each(|n| collector.add(Fact::Insert { shape: SHAPE, made: version(n), row: vec![Value::Null] }));
    collector.add(Fact::Insert { shape: ShapeId(2), made: version(0), row: vec![Value::Null] });
    let effects = collector.finish();
    assert_eq!(Vec::from_iter(effects.resets), [SHAPE]);
    assert_eq!(Vec::from_iter(effects.changes.iter().map(|change| change.shape)), [ShapeId(2)]);
}
