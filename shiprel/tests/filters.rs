//! Binding simplifies a predicate and indexes it. Neither may change which rows it matches.

use std::collections::BTreeSet;

use fastrand::Rng;
use shiprel::expr::{Comparison, Filter};
use shiprel::{Expr, Value};

const COLUMNS: [&str; 2] = ["a", "b"];
const VALUES: [Value; 4] = [Value::Null, Value::Int(0), Value::Int(1), Value::Int(2)];

fn predicate(rng: &mut Rng, depth: u32) -> Expr {
    let value = |rng: &mut Rng| rng.choice(VALUES).unwrap();
    let operand = |rng: &mut Rng| {
        Box::new(if rng.u8(..3) > 0 {
            Expr::Column(rng.choice(COLUMNS).unwrap().into())
        } else {
            Expr::Const(value(rng))
        })
    };
    let terms = |rng: &mut Rng| (0..rng.u8(..4)).map(|_| predicate(rng, depth - 1)).collect();
    match rng.u8(..if depth == 0 { 3 } else { 7 }) {
        0 => Expr::Compare(
            operand(rng),
            rng.choice([Comparison::Eq, Comparison::Eq, Comparison::Lt]).unwrap(),
            operand(rng),
        ),
        1 => {
            Expr::AnyOf(operand(rng), Expr::Const(Value::Array((0..rng.u8(..4)).map(|_| value(rng)).collect())).into())
        }
        2 => Expr::IsNull(operand(rng)),
        3 => Expr::Not(predicate(rng, depth - 1).into()),
        4 => Expr::Or(terms(rng)),
        _ => Expr::And(terms(rng)),
    }
}

fn with_cells(expr: &Expr) -> Expr {
    match expr {
        Expr::Column(name) => Expr::Cell(COLUMNS.iter().position(|column| column == name).unwrap()),
        other => other.map_children(with_cells),
    }
}

fn bind(expr: &Expr) -> Filter {
    Filter::bind(expr, &mut with_cells)
}

#[test]
fn a_bound_filter_and_its_anchors_agree_with_the_plain_predicate() {
    for seed in 0..5000 {
        let rng = &mut Rng::with_seed(seed);
        let (query, access) = (predicate(rng, 2), predicate(rng, 2));
        let filter = bind(&query).and(&bind(&access));
        let plain = with_cells(&Expr::And(vec![query, access]));
        for row in VALUES.iter().flat_map(|a| VALUES.map(|b| [a.clone(), b])) {
            let matches = plain.truth(&row) == Some(true);
            assert_eq!(filter.matches(&row), matches, "seed {seed}");
            let is_found =
                filter.anchors().iter().all(|anchors| anchors.iter().any(|(cell, value)| row[*cell] == *value));
            assert!(is_found || !matches, "seed {seed}");
        }
    }
}

#[test]
fn a_spliced_filter_is_the_old_one_but_for_the_dirty_keys() {
    let member = |values: &BTreeSet<Value>| {
        Expr::AnyOf(Expr::Column("a".into()).into(), Expr::Const(Value::Array(values.iter().cloned().collect())).into())
    };
    for seed in 0..5000 {
        let rng = &mut Rng::with_seed(seed);
        let (query, access, otherwise) = (predicate(rng, 1), predicate(rng, 1), predicate(rng, 1));
        let rule = |parents| Expr::Or(vec![Expr::And(vec![member(parents), access.clone()]), otherwise.clone()]);
        let mut some = || VALUES[1..].iter().filter(|_| rng.bool()).cloned().collect::<BTreeSet<_>>();
        let sets: Vec<_> = (0..4).map(|_| some()).collect();
        let mut filter = bind(&query).and(&bind(&rule(&sets[0])));
        for pair in sets.windows(2) {
            let dirty = &(&pair[0] ^ &pair[1]) | &some();
            let whole = bind(&query).and(&bind(&rule(&pair[1])));
            filter = filter.spliced(0, &dirty, &Filter::among(0, &dirty).and(&whole));
            for row in VALUES.iter().flat_map(|a| VALUES.map(|b| [a.clone(), b])) {
                assert_eq!(filter.matches(&row), whole.matches(&row), "seed {seed}");
            }
        }
    }
}

#[test]
fn users_with_different_access_share_the_scope_of_one_topic() {
    let column = || Box::new(Expr::Column("a".into()));
    let scope = |readable: &[i32]| {
        let set = Expr::Const(Value::Array(readable.iter().copied().map(Value::Int).collect()));
        bind(&Expr::Compare(column(), Comparison::Eq, Expr::Const(Value::Int(1)).into()))
            .and(&bind(&Expr::AnyOf(column(), set.into())))
    };
    assert_eq!(scope(&[1, 2]), scope(&[3, 1]));
    assert_eq!(scope(&[2]), bind(&Expr::FALSE));
}
