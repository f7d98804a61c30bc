//! A refreshed result is withdrawn whenever a row that it may have read becomes hidden.

use fastrand::Rng;
use shiprel::access::{Readable, Refresh};
use shiprel::expr::Filter;
use shiprel::log::commit::Change;
use shiprel::log::fact::ShapeId;
use shiprel::view::{Lookups, Relation, Selection, SharedRows, Undecided};
use shiprel::{Expr, Row, Value};

const TABLES: usize = 3;
const SEEDS: u64 = 20_000;

#[derive(Clone)]
struct Database(Vec<Vec<Row>>);

impl Lookups for Database {
    fn rows(&mut self, shape: ShapeId, cell: usize, value: &Value) -> Result<SharedRows, Undecided> {
        Ok(self.0[shape.0 as usize].iter().filter(|row| row[cell] == *value).map(|row| row.clone().into()).collect())
    }
}

fn value(rng: &mut Rng) -> Value {
    rng.choice([Value::Null, Value::Int(0), Value::Int(1), Value::Int(1)]).unwrap()
}

fn row(rng: &mut Rng) -> Row {
    vec![value(rng), value(rng)]
}

fn database(rng: &mut Rng) -> Database {
    Database((0..TABLES).map(|_| (0..3).map(|_| row(rng)).collect()).collect())
}

/// Selections from equal `forms` differ only in their lists, as two grants of one query do.
fn selection(forms: &mut Rng, lists: &mut Rng, table: usize) -> Selection {
    let mut term = |forms: &mut Rng| {
        let list = Expr::Const(Value::Array((0..lists.u8(..3)).map(|_| value(lists)).collect()));
        let member = Expr::AnyOf(Expr::Cell(forms.usize(..2)).into(), list.into());
        if forms.u8(..4) == 0 { Expr::Not(member.into()) } else { member }
    };
    let join = |forms: &mut Rng, terms| if forms.bool() { Expr::And(terms) } else { Expr::Or(terms) };
    let terms = vec![term(forms), term(forms)];
    let (mut condition, mut related) = (join(forms, terms), Vec::new());
    if table + 1 < TABLES && forms.u8(..4) > 0 {
        condition = join(forms, vec![condition, Expr::Related(0)]);
        let (ours, theirs, is_negated) = (forms.usize(..2), forms.usize(..2), forms.u8(..3) == 0);
        related.push(Relation { ours, theirs, is_negated, rows: selection(forms, lists, table + 1) });
    }
    let filter = Filter::bind(&condition, &mut Expr::clone);
    Selection { shape: ShapeId(table as i32), filter, related, checked: Vec::new() }
}

fn refresh(rows: &Selection) -> Refresh {
    let access = vec![Readable { wanted: Filter::bind(&Expr::TRUE, &mut Expr::clone), rows: rows.clone() }];
    Refresh { sharing: [0; 32], reads: Vec::new(), access, every_ms: None }
}

#[test]
fn a_change_that_hides_a_row_is_a_loss() {
    let mut losses = 0;
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let (rows, mut before) = (selection(&mut rng.fork(), rng, 0), database(rng));
        let (mut after, table) = (before.clone(), rng.usize(..TABLES));
        let old = (rng.u8(..4) > 0).then(|| after.0[table].pop().unwrap());
        let new = (old.is_none() || rng.bool()).then(|| row(rng));
        after.0[table].extend(new.clone());
        let mut versions = before.0[0].clone().into_iter().zip(after.0[0].clone());
        if versions.any(|(old, new)| rows.holds(&old, &mut before).unwrap() && !rows.holds(&new, &mut after).unwrap()) {
            losses += 1;
            assert!(refresh(&rows).is_lost_by(&Change { shape: ShapeId(table as i32), old, new }), "seed {seed}");
        }
    }
    assert!(losses > SEEDS / 100);
}

#[test]
fn a_grant_that_is_no_loss_hides_no_row() {
    let mut gains = 0;
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let [earlier, later] = [(); 2].map(|()| selection(&mut Rng::with_seed(!seed), rng, 0));
        assert!(!refresh(&earlier).is_lost_to(&refresh(&earlier)), "seed {seed}");
        if !refresh(&earlier).is_lost_to(&refresh(&later)) {
            let mut tables = database(rng);
            for row in tables.0[0].clone() {
                let [had, has] = [&earlier, &later].map(|rows| rows.holds(&row, &mut tables).unwrap());
                assert!(has || !had, "seed {seed}");
                gains += u64::from(has && !had);
            }
        }
    }
    assert!(gains > SEEDS / 100);
}
