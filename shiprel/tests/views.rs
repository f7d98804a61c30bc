//! A view of rows, against the plain evaluation of its plan over small random tables.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use fastrand::Rng;
use shiprel::expr::{Comparison, Filter};
use shiprel::log::commit::Change;
use shiprel::log::fact::ShapeId;
use shiprel::view::{
    Level, Lookups, NoSource, Noted, Plan, Relation, Select, Selection, SharedRows, SortCell, Source, Undecided, View,
};
use shiprel::{Expr, Row, Value};

const TABLES: usize = 3;
const KEYS: i32 = 40;
/// The first cell is the key.
const CELLS: usize = 4;

#[derive(Default)]
struct Database([BTreeMap<Value, Row>; TABLES]);

impl Database {
    fn table(&self, shape: ShapeId) -> impl Iterator<Item = &Row> {
        self.0[shape.0 as usize].values()
    }

    fn holds(&self, selection: &Selection, row: &Row) -> bool {
        let term = &mut |term: &Expr| match term {
            Expr::Related(at) => {
                let Relation { ours, theirs, is_negated, rows } = &selection.related[*at];
                let is_related = |other: &Row| !row[*ours].is_null() && other[*theirs] == row[*ours];
                Some(self.table(rows.shape).any(|other| is_related(other) && self.holds(rows, other)) != *is_negated)
            }
            _ => Some(row[selection.checked[0]] != Value::Int(1)),
        };
        selection.filter.decide_terms(row, term) == Some(true)
    }

    /// In order.
    fn group(&self, level: &Level, link: &Value) -> Vec<&Row> {
        let rows = self.table(level.selection.shape);
        let mut rows: Vec<_> =
            rows.filter(|row| level.link_of(row) == link && self.holds(&level.selection, row)).collect();
        rows.sort_by(|a, b| compare(level, &sort_values(level, a), &sort_values(level, b)));
        rows
    }

    /// The rows of the last level, if each group has as many as `count` says.
    fn rows(&self, levels: &[Level], count: fn((usize, usize)) -> usize) -> BTreeSet<Row> {
        let mut rows = BTreeSet::new();
        for level in levels {
            let links: BTreeSet<_> = match level.link {
                Some((cell, _)) => rows.iter().map(|row: &Row| row[cell].clone()).filter(|it| !it.is_null()).collect(),
                None => [Value::Null].into(),
            };
            let group = |link| self.group(level, link).into_iter().take(level.bounds().map_or(usize::MAX, count));
            rows = links.iter().flat_map(group).cloned().collect();
        }
        rows
    }

    fn commit(&mut self, rng: &mut Rng) -> Vec<Change> {
        let (mut changes, mut arrivals) = (Vec::new(), Vec::new());
        let count = if rng.u8(..8) == 0 { 30 } else { rng.usize(1..4) };
        let keys: BTreeSet<_> = (0..count).map(|_| (rng.usize(..TABLES), rng.i32(0..KEYS))).collect();
        for keys in Vec::from_iter(keys).chunk_by(|a, b| a.0 == b.0) {
            // Now and then the rows pass their keys on.
            let shift = usize::from(rng.u8(..6) == 0);
            for (at, &(table, key)) in keys.iter().enumerate() {
                let old = self.0[table].remove(&Value::Int(key));
                let mut new = old.clone().unwrap_or_else(|| (0..CELLS).map(|cell| value(rng, cell)).collect());
                let cell = rng.usize(1..CELLS);
                (new[0], new[cell]) = (Value::Int(keys[(at + shift) % keys.len()].1), value(rng, cell));
                let new = (old.is_none() || rng.u8(..5) > 0).then_some(new);
                arrivals.extend(new.clone().map(|row| (table, row)));
                changes.push(Change { shape: ShapeId(table as i32), old, new });
            }
        }
        arrivals.into_iter().for_each(|(table, row)| drop(self.0[table].insert(row[0].clone(), row)));
        changes
    }
}

fn value(rng: &mut Rng, cell: usize) -> Value {
    if rng.u8(..8) == 0 { Value::Null } else { Value::Int(rng.i32(0..[KEYS, KEYS, 6, 3][cell])) }
}

fn sort_values(level: &Level, row: &Row) -> Row {
    level.order.iter().map(|sort| row[sort.cell].clone()).collect()
}

fn compare(level: &Level, a: &Row, b: &Row) -> Ordering {
    let term = |(sort, (a, b)): (&SortCell, (&Value, &Value))| {
        let is_reversed = if a.is_null() || b.is_null() { sort.nulls_first } else { sort.descending };
        if is_reversed { b.cmp(a) } else { a.cmp(b) }
    };
    level.order.iter().zip(a.iter().zip(b)).map(term).fold(Ordering::Equal, Ordering::then)
}

fn selection(rng: &mut Rng, depth: usize) -> Selection {
    let (mut terms, mut related, mut checked) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..rng.usize(..3) {
        terms.push(match rng.u8(..7) {
            0..3 if depth > 0 => {
                let (ours, theirs, is_negated) = (rng.usize(..3), rng.usize(..3), rng.u8(..3) == 0);
                related.push(Relation { ours, theirs, is_negated, rows: selection(rng, depth - 1) });
                Expr::Related(related.len() - 1)
            }
            3 => {
                checked = vec![3];
                Expr::PostgresCheck(0)
            }
            _ => Expr::Compare(Expr::Cell(rng.usize(2..4)).into(), Comparison::Ne, Expr::Const(Value::Int(0)).into()),
        });
    }
    let all = if terms.len() > 1 && rng.bool() { Expr::Or(terms) } else { Expr::And(terms) };
    let (shape, filter) = (ShapeId(rng.i32(0..TABLES as i32)), Filter::bind(&all, &mut Expr::clone));
    Selection { shape, filter, related, checked }
}

fn level(rng: &mut Rng, at: usize) -> Level {
    let limit = rng.bool().then(|| rng.usize(..6));
    let cells = [rng.usize(1..CELLS), 0].into_iter().filter(|_| limit.is_some());
    let order =
        cells.map(|cell| SortCell { cell, descending: rng.bool(), nulls_first: rng.bool(), labels: None }).collect();
    let link = (at > 0).then(|| (rng.usize(..3), rng.usize(..3)));
    let (include, selection) = ((at > 0).then(|| at.to_string()), selection(rng, 2));
    Level { include, selection, link, outgoing: vec![0, 1, 2], key: vec![0], order, limit }
}

/// Answers a request only in the round after it was first made.
struct Snapshot<'a> {
    database: &'a Database,
    levels: &'a [Level],
    most_rows: usize,
    asked: HashSet<String>,
    answered: HashSet<String>,
}

impl Snapshot<'_> {
    fn has(&mut self, request: String) -> bool {
        let is_answered = self.answered.contains(&request);
        self.asked.extend((!is_answered).then_some(request));
        is_answered
    }
}

impl Lookups for Snapshot<'_> {
    fn rows(&mut self, shape: ShapeId, cell: usize, value: &Value) -> Result<SharedRows, Undecided> {
        self.has(format!("{shape:?} {cell} {value:?}")).then_some(()).ok_or(Undecided::Waiting)?;
        let rows: SharedRows =
            self.database.table(shape).filter(|row| row[cell] == *value).cloned().map(Arc::new).collect();
        if rows.len() > self.most_rows { Err(Undecided::Unknown) } else { Ok(rows) }
    }
}

impl Source for Snapshot<'_> {
    fn select(&mut self, select: Select) -> Option<SharedRows> {
        self.has(format!("{select:?}")).then_some(())?;
        let level = self.levels.iter().find(|level| level.include == select.include).unwrap();
        let is_wanted = |row: &&Row| {
            select.keys.as_ref().is_none_or(|keys| keys.contains(&level.key_of(row).to_vec()))
                && select.after.as_ref().is_none_or(|after| compare(level, &sort_values(level, row), after).is_gt())
        };
        let links = if level.link.is_some() { &select.parents[..] } else { &[Value::Null] };
        let most = select.limit.unwrap_or(usize::MAX);
        let group = |link| self.database.group(level, link).into_iter().filter(is_wanted).take(most);
        Some(links.iter().flat_map(group).cloned().map(Arc::new).collect())
    }
}

fn settle(view: &mut View, database: &Database, most_rows: usize) {
    let plan = view.plan().clone();
    let (asked, answered) = Default::default();
    let mut snapshot = Snapshot { database, levels: plan.levels(), most_rows, asked, answered };
    while !view.settle(&mut snapshot) {
        assert!(!snapshot.asked.is_empty(), "it waits, and has asked for nothing");
        snapshot.answered.extend(snapshot.asked.drain());
    }
}

fn note(view: &mut View, changes: &[Change]) {
    let noted: Vec<_> = changes.iter().filter(|change| view.concerns(change)).map(Noted::new).collect();
    view.note(&Vec::from_iter(&noted));
}

#[test]
fn a_view_has_the_rows_of_its_plan_after_any_commits() {
    let (mut local, mut commits) = (0, 0);
    for seed in 0..150 {
        let (rng, mut database) = (&mut Rng::with_seed(seed), Database::default());
        (0..40).for_each(|_| drop(database.commit(rng)));
        let mut levels: Vec<_> = (0..rng.usize(1..4)).map(|at| level(rng, at)).collect();
        let most_rows = if rng.bool() { 2 } else { usize::MAX };
        let plan = |depth: usize| Arc::new(Plan::Rows(levels[..depth].to_vec()));
        let first = rng.usize(1..=levels.len());
        let mut view = View::new(plan(first));
        for depth in first + 1..=levels.len() {
            settle(&mut view, &database, most_rows);
            view = view.extended(plan(depth));
        }
        let (mut client, mut links, mut routed) = (BTreeMap::new(), BTreeSet::new(), None::<View>);
        for step in 0..40 {
            settle(&mut view, &database, most_rows);
            for change in view.take_changes() {
                match change.row {
                    Some(row) => client.insert(change.key.to_vec(), Row::clone(&row)),
                    None => client.remove(&change.key[..]),
                };
            }
            let held: BTreeSet<_> = client.values().cloned().collect();
            let (least, most) = (database.rows(&levels, |it| it.0), database.rows(&levels, |it| it.1));
            assert!(least.is_subset(&held) && held.is_subset(&most), "seed {seed}, step {step}");

            View::compare_links(routed.as_ref(), Some(&view), |link, is_new| {
                let link = (link.level, link.value.clone());
                assert!(if is_new { links.insert(link) } else { links.remove(&link) }, "seed {seed}, step {step}");
            });
            let mut all = BTreeSet::new();
            View::compare_links(None, Some(&view), |link, _| _ = all.insert((link.level, link.value.clone())));
            assert_eq!(links, all, "seed {seed}, step {step}");
            routed = Some(view.clone());

            (0..rng.usize(1..3)).for_each(|_| note(&mut view, &database.commit(rng)));
            (local, commits) = (local + usize::from(view.clone().settle(&mut NoSource)), commits + 1);
            if rng.u8(..10) == 0 {
                let at = rng.usize(..levels.len());
                levels[at].limit = levels[at].limit.map(|_| rng.usize(..12));
                view = view.resized(&Arc::new(Plan::Rows(levels.clone()))).unwrap();
            }
        }
    }
    assert!(local > commits / 4 && local < commits, "{local} of {commits} needed no reads");
}
