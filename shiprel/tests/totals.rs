//! Totals that follow commits equal those of the rows as they are, and have the digits that Postgres gives.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use shiprel::expr::{Comparison, Filter};
use shiprel::log::commit::Change;
use shiprel::log::fact::ShapeId;
use shiprel::manifest::{Aggregate, Conversion, Field, Fold, TableName, Total};
use shiprel::value::{Type, json};
use shiprel::view::totals::{Excess, MAX_GROUPS, Totals, TotalsPlan};
use shiprel::view::{Lookups, NoSource, Relation, Select, Selection, SharedRows, Source, Undecided};
use shiprel::{Expr, Row, Value};

/// Every table has these columns. Nothing reads the last.
const COLUMNS: [&str; 6] = ["id", "a", "b", "n", "price", "note"];
const PRICES: [&str; 10] = ["0", "1", "1.0", "1.00", "-2.5", "0.125", "7", "NaN", "Infinity", "-Infinity"];
const TABLES: i32 = 3;

fn cell(name: &str) -> usize {
    COLUMNS.iter().position(|column| *column == name).unwrap()
}

fn numeric(text: &str) -> Value {
    Value::Numeric(text.into())
}

fn of(function: Fold, column: &str, conversions: &[Conversion]) -> Total {
    let column = (column != "*").then(|| column.to_owned());
    Total::Of { function, column, filter: Expr::TRUE, conversions: conversions.to_vec() }
}

fn every_row() -> Selection {
    Selection { shape: ShapeId(0), filter: bind(&Expr::TRUE), related: Vec::new(), checked: Vec::new() }
}

fn bind(expr: &Expr) -> Filter {
    Filter::bind(expr, &mut fill)
}

fn fill(input: &Expr) -> Expr {
    if let Expr::Column(name) = input { Expr::Cell(cell(name)) } else { input.clone() }
}

fn compare(column: &str, how: Comparison, value: i32) -> Expr {
    Expr::Compare(Expr::Column(column.into()).into(), how, Expr::Const(Value::Int(value)).into())
}

/// The totals are named by their positions.
fn plan(selection: Selection, totals: &[Total], having: Expr) -> TotalsPlan {
    let field = |at: usize| Field { name: at.to_string(), ty: Type::BigInt, nullable: true };
    let query = Aggregate {
        name: "totals".into(),
        params: Vec::new(),
        table: TableName { schema: "public".into(), name: "things".into() },
        predicate: Expr::TRUE,
        related: Vec::new(),
        totals: totals.iter().cloned().enumerate().map(|(at, total)| (field(at), total)).collect(),
        shown: totals.len(),
        having,
        order: Vec::new(),
        is_one: false,
        is_scalar: false,
    };
    let types = |column: &str| if column == "price" { Type::Numeric(None) } else { Type::Int };
    TotalsPlan::new(&query, selection, &types, &mut fill)
}

/// Answers a question only the second time that it is put, as the fanout does.
struct Database {
    plan: TotalsPlan,
    tables: Vec<BTreeMap<i32, Row>>,
    /// A lookup of more rows than this is unknown.
    most_rows: usize,
    asked: BTreeSet<String>,
    answered: BTreeSet<String>,
    selects: Vec<Select>,
}

impl Database {
    fn new(plan: &TotalsPlan) -> Self {
        let (asked, answered, selects) = Default::default();
        let tables = vec![BTreeMap::new(); TABLES as usize];
        Self { plan: plan.clone(), tables, most_rows: usize::MAX, asked, answered, selects }
    }

    fn write(&mut self, table: i32, id: i32, new: Option<Row>) -> Change {
        let rows = &mut self.tables[table as usize];
        let old = if let Some(new) = new.clone() { rows.insert(id, new) } else { rows.remove(&id) };
        Change { shape: ShapeId(table), old, new }
    }

    fn matching(&self, selection: &Selection) -> Vec<&Row> {
        let related: Vec<_> = selection.related.iter().map(|relation| self.matching(&relation.rows)).collect();
        let holds = |row: &&Row| {
            selection.filter.decide_terms(row, &mut |term| match *term {
                Expr::Related(at) => {
                    let Relation { ours, theirs, is_negated, .. } = selection.related[at];
                    let is_found = related[at].iter().any(|other| !row[ours].is_null() && other[theirs] == row[ours]);
                    Some(is_found != is_negated)
                }
                _ => Some(row[cell("b")] != Value::Int(1)),
            }) == Some(true)
        };
        self.tables[selection.shape.0 as usize].values().filter(holds).collect()
    }

    fn is_answered(&mut self, question: String) -> bool {
        self.asked.insert(question.clone());
        self.answered.contains(&question)
    }

    fn settle(&mut self, totals: &mut Totals) {
        (self.asked, self.answered) = Default::default();
        while !totals.settle(self) {
            assert_ne!(self.asked, self.answered, "it waits, and has asked nothing new");
            self.answered.clone_from(&self.asked);
        }
    }
}

impl Lookups for Database {
    fn rows(&mut self, shape: ShapeId, cell: usize, value: &Value) -> Result<SharedRows, Undecided> {
        if !self.is_answered(format!("{shape:?} {cell} {value:?}")) {
            return Err(Undecided::Waiting);
        }
        let rows = self.tables[shape.0 as usize].values().filter(|row| row[cell] == *value);
        let rows: SharedRows = rows.cloned().map(Arc::new).collect();
        if rows.len() > self.most_rows { Err(Undecided::Unknown) } else { Ok(rows) }
    }
}

impl Source for Database {
    fn select(&mut self, select: Select) -> Option<SharedRows> {
        self.is_answered(format!("{select:?}")).then_some(())?;
        let subtotals = self.matching(&self.plan.selection).into_iter().map(|row| self.plan.subtotal(row));
        // As in Postgres, the answer has some groups that were not asked for.
        let is_wanted =
            |subtotal: &Row| select.keys.as_ref().is_none_or(|all| all.iter().any(|key| key[0] == subtotal[0]));
        let answer = subtotals.filter(is_wanted).map(Arc::new).collect();
        self.selects.push(select);
        Some(answer)
    }
}

/// What a client holds, by the JSON of each key.
#[derive(Default)]
struct Client(BTreeMap<String, Row>);

impl Client {
    fn take(&mut self, totals: &mut Totals) -> String {
        for change in totals.take_changes() {
            let key = json::array_text(&*change.key);
            match change.row {
                Some(row) => self.0.insert(key, row.to_vec()),
                None => self.0.remove(&key),
            };
        }
        self.0.values().map(json::array_text).collect::<Vec<_>>().join(" ")
    }
}

/// Each way in which Postgres may write a total over these rows.
fn naive(total: &Total, rows: &[&Row]) -> Vec<Value> {
    let (function, column, filter) = match total {
        Total::Group(column) => return rows.iter().map(|row| row[cell(column)].clone()).collect(),
        Total::Of { function, column, filter, .. } => (*function, column.as_deref().unwrap_or("id"), bind(filter)),
    };
    let values = rows.iter().filter(|row| filter.matches(row)).map(|row| &row[cell(column)]);
    let values: Vec<_> = values.filter(|value| !value.is_null()).cloned().collect();
    let texts: Vec<_> = values.iter().map(|value| json::array_text([value]).replace(['[', ']', '"'], "")).collect();
    // The prices are eighths, so floats add them exactly.
    let sum: f64 = texts.iter().map(|text| text.parse::<f64>().unwrap()).sum::<f64>() + 0.0;
    let scale = texts.iter().map(|text| text.split_once('.').map_or(0, |(_, places)| places.len())).max().unwrap_or(0);
    let ties = |extreme: Option<&Value>| values.iter().filter(|value| Some(*value) == extreme).cloned().collect();
    match function {
        Fold::Count => vec![Value::BigInt(values.len() as i64)],
        _ if values.is_empty() => vec![Value::Null],
        Fold::Sum if column == "price" => vec![numeric(&format!("{sum:.scale$}").replace("inf", "Infinity"))],
        Fold::Sum => vec![Value::BigInt(sum as i64)],
        Fold::Avg => vec![Value::Real((sum / values.len() as f64) as f32)],
        Fold::Min => ties(values.iter().min()),
        Fold::Max => ties(values.iter().max()),
    }
}

fn random_row(rng: &mut Rng, id: i32) -> Row {
    let small = |rng: &mut Rng| if rng.u8(..8) == 0 { Value::Null } else { Value::Int(rng.i32(0..4)) };
    let prices = &PRICES[..if rng.u8(..4) == 0 { 10 } else { 7 }];
    let price = if rng.u8(..8) == 0 { Value::Null } else { numeric(rng.choice(prices).unwrap()) };
    vec![Value::Int(id), small(rng), small(rng), small(rng), price, Value::Int(rng.i32(..))]
}

fn random_selection(rng: &mut Rng, table: i32, depth: u32) -> Selection {
    let link = |rng: &mut Rng| rng.usize(..3);
    let relation = |rng: &mut Rng| {
        let table = rng.i32(0..TABLES);
        Relation {
            ours: link(rng),
            theirs: link(rng),
            is_negated: rng.bool(),
            rows: random_selection(rng, table, depth - 1),
        }
    };
    let related: Vec<_> = (0..if depth == 0 { 0 } else { rng.usize(..3) }).map(|_| relation(rng)).collect();
    let is_checked = rng.u8(..10) == 0;
    let terms = (0..related.len()).map(Expr::Related).chain(is_checked.then_some(Expr::PostgresCheck(0)));
    let own = compare(rng.choice(["a", "b", "n"]).unwrap(), Comparison::Le, rng.i32(1..4));
    let predicate =
        terms.fold(own, |all, term| if rng.bool() { Expr::And(vec![all, term]) } else { Expr::Or(vec![all, term]) });
    let checked = Vec::from_iter(is_checked.then(|| cell("b")));
    Selection { shape: ShapeId(table), filter: bind(&predicate), related, checked }
}

fn random_totals(rng: &mut Rng) -> (Vec<&'static str>, Vec<Total>) {
    let key: Vec<_> = ["a", "price"].into_iter().filter(|_| rng.bool()).collect();
    let mut totals = vec![of(Fold::Count, "*", &[])];
    totals.extend(key.iter().map(|column| Total::Group((*column).to_owned())));
    for _ in 0..rng.u8(..4) {
        let function = rng.choice([Fold::Count, Fold::Sum, Fold::Avg, Fold::Min, Fold::Max]).unwrap();
        let column = Some(rng.choice(["n", "price"]).unwrap().to_owned());
        let filter = if rng.bool() { Expr::TRUE } else { compare("b", Comparison::Lt, 2) };
        let conversions = Vec::from_iter((function == Fold::Avg).then_some(Conversion::Cast(Type::Real)));
        totals.push(Total::Of { function, column, filter, conversions });
    }
    (key, totals)
}

fn random_commit(rng: &mut Rng, database: &mut Database) -> Vec<Change> {
    let places: BTreeSet<_> = (0..rng.u8(1..4)).map(|_| (rng.i32(0..TABLES), rng.i32(0..8))).collect();
    let write = |(table, id): (i32, i32)| {
        let (fresh, edited) = (random_row(rng, id), rng.usize(1..COLUMNS.len()));
        let new = match database.tables[table as usize].get(&id).cloned() {
            None => Some(fresh),
            Some(_) if rng.u8(..5) == 0 => None,
            Some(mut row) => {
                row[edited] = fresh[edited].clone();
                Some(row)
            }
        };
        database.write(table, id, new)
    };
    places.into_iter().map(write).collect()
}

#[test]
fn totals_that_follow_commits_are_those_of_the_rows() {
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let ((key, columns), least_rows, depth) = (random_totals(rng), rng.i32(0..3), rng.u32(..3));
        let plan = plan(random_selection(rng, 0, depth), &columns, compare("0", Comparison::Ge, least_rows));
        let (mut database, mut totals, mut client) = (Database::new(&plan), Totals::new(&plan), Client::default());
        database.most_rows = if rng.u8(..4) == 0 { 2 } else { usize::MAX };
        for step in 0..80 {
            let shown = client.take(&mut totals);
            for _ in 0..rng.u8(1..4) {
                for change in random_commit(rng, &mut database) {
                    if totals.concerns(&change) {
                        totals.note(&change);
                    }
                }
            }
            // A clone goes its own way.
            database.settle(&mut totals.clone());
            if !totals.settle(&mut NoSource) {
                assert_eq!(client.take(&mut totals), shown, "seed {seed}, step {step}: unsettled totals were reported");
                if rng.u8(..4) == 0 {
                    continue;
                }
                database.settle(&mut totals);
            }
            let shown = client.take(&mut totals);

            let mut groups = BTreeMap::from_iter(key.is_empty().then(|| (Row::new(), Vec::new())));
            for row in database.matching(&plan.selection) {
                groups.entry(key.iter().map(|column| row[cell(column)].clone()).collect()).or_default().push(row);
            }
            groups.retain(|_, rows| rows.len() as i32 >= least_rows);
            let mut keys: Vec<_> = client.0.values().map(|row| &row[1..=key.len()]).collect();
            keys.sort();
            assert!(
                keys.iter().eq(groups.keys()),
                "seed {seed}, step {step}: {shown} has other groups than {groups:?}"
            );
            for row in client.0.values() {
                for (value, total) in row.iter().zip(&columns) {
                    let right = naive(total, &groups[&row[1..=key.len()]]);
                    let is_right = right.iter().any(|right| json::array_text([right]) == json::array_text([value]));
                    assert!(is_right, "seed {seed}, step {step}: {total:?} is {value:?}, and not among {right:?}");
                }
            }
        }
    }
}

fn row(id: i32, a: i32, n: i32) -> Option<Row> {
    Some(vec![Value::Int(id), Value::Int(a), Value::Null, Value::Int(n), Value::Null, Value::Null])
}

/// Totals by `a`, settled over rows 1 to 3 of the first table.
fn settled(selection: Selection, total: Total) -> (Database, Totals, Client) {
    let plan = plan(selection, &[Total::Group("a".into()), total], Expr::TRUE);
    let (mut database, mut totals) = (Database::new(&plan), Totals::new(&plan));
    for (id, a, n) in [(1, 1, 10), (2, 1, 20), (3, 2, 30)] {
        database.write(0, id, row(id, a, n));
    }
    assert!(!totals.settle(&mut NoSource));
    database.settle(&mut totals);
    database.selects.clear();
    (database, totals, Client::default())
}

#[test]
fn only_a_group_that_loses_its_greatest_value_is_read_again() {
    let (mut database, mut totals, mut client) = settled(every_row(), of(Fold::Max, "n", &[]));
    for (id, new, shown) in [
        (2, row(2, 1, 25), "[1,25] [2,30]"),
        (1, row(1, 1, 5), "[1,25] [2,30]"),
        (4, row(4, 1, 25), "[1,25] [2,30]"),
        (4, None, "[1,25] [2,30]"),
        (3, row(3, 3, 1), "[1,25] [3,1]"),
    ] {
        totals.note(&database.write(0, id, new));
        assert!(totals.settle(&mut NoSource), "{shown}");
        assert_eq!(client.take(&mut totals), shown);
    }
    totals.note(&database.write(0, 2, None));
    database.settle(&mut totals);
    assert_eq!(client.take(&mut totals), "[1,5] [3,1]");
    assert_eq!(database.selects, [Select { keys: Some(vec![vec![Value::Int(1)]]), ..Select::default() }]);
}

#[test]
fn a_change_of_a_related_row_recounts_nothing() {
    let rows = Selection { shape: ShapeId(1), ..every_row() };
    let related = vec![Relation { ours: cell("id"), theirs: cell("a"), is_negated: false, rows }];
    let selection = Selection { filter: bind(&Expr::Related(0)), related, ..every_row() };
    let (mut database, mut totals, mut client) = settled(selection, of(Fold::Sum, "n", &[]));
    for (table, id, new, shown) in [
        (1, 7, row(7, 2, 0), r#"[1,"20"]"#),
        (1, 8, row(8, 2, 0), r#"[1,"20"]"#),
        (1, 7, row(7, 1, 0), r#"[1,"30"]"#),
        (0, 2, row(2, 2, 21), r#"[1,"10"] [2,"21"]"#),
        (1, 8, None, r#"[1,"10"]"#),
    ] {
        totals.note(&database.write(table, id, new));
        database.settle(&mut totals);
        assert_eq!(client.take(&mut totals), shown);
    }
    assert_eq!(database.selects, []);
    assert!(!totals.concerns(&database.write(1, 7, row(7, 1, 99))));
}

#[test]
fn totals_that_have_no_result_are_left_to_postgres_to_refuse() {
    let (mut database, mut totals, _) = settled(every_row(), of(Fold::Sum, "n", &[Conversion::Cast(Type::Int)]));
    let mut crowded = totals.clone();
    totals.note(&database.write(0, 4, row(4, 1, i32::MAX)));
    assert!(!totals.settle(&mut NoSource));

    let rows: Vec<_> = (1..=MAX_GROUPS as i32 + 1).map(|a| row(a, a, 0).unwrap()).collect();
    let insert = |row: &Row| Change { shape: ShapeId(0), old: None, new: Some(row.clone()) };
    let size_bytes = crowded.size_bytes();
    rows[..MAX_GROUPS].iter().for_each(|row| crowded.note(&insert(row)));
    assert!(crowded.settle(&mut NoSource));
    assert!(crowded.size_bytes() > size_bytes + 100 * MAX_GROUPS);
    crowded.note(&insert(&rows[MAX_GROUPS]));
    assert!(!crowded.settle(&mut NoSource));
    let subtotals: Vec<_> = rows.iter().map(|row| database.plan.subtotal(row)).collect();
    assert_eq!(database.plan.evaluate(&subtotals), Err(Excess::Groups(MAX_GROUPS)));
}

#[test]
fn subtotals_of_a_query_that_has_just_been_redefined_cause_no_panic() {
    let granted = plan(every_row(), &[Total::Group("a".into()), of(Fold::Sum, "n", &[])], Expr::TRUE);
    for totals in
        [vec![], vec![Total::Group("a".into()), of(Fold::Max, "price", &[])], vec![Total::Group("price".into()); 3]]
    {
        let mut database = Database::new(&plan(every_row(), &totals, Expr::TRUE));
        database.write(0, 1, Some(vec![numeric("NaN"); COLUMNS.len()]));
        database.settle(&mut Totals::new(&granted));
        assert_eq!(database.selects, [Select::default()]);
    }
}

#[test]
fn numbers_have_the_digits_that_postgres_gives() {
    let cast = |ty: Type| vec![Conversion::Cast(ty)];
    for (function, prices, conversions, expected) in [
        (Fold::Avg, "1 2", vec![], Some("1.5000000000000000")),
        (Fold::Avg, "1", vec![], Some("1.00000000000000000000")),
        (Fold::Avg, "0 0", vec![], Some("0.00000000000000000000")),
        (Fold::Avg, "-1 -1 0", vec![], Some("-0.66666666666666666667")),
        (Fold::Avg, "100000 1", vec![], Some("50000.500000000000")),
        (Fold::Avg, "0.00001 0", vec![], Some("0.000005000000000000000000")),
        (Fold::Avg, "1 2", vec![Conversion::Round(0)], Some("2")),
        (Fold::Sum, "0.50 -0.5", vec![], Some("0.00")),
        (Fold::Sum, "-0.004", vec![Conversion::Round(2)], Some("0.00")),
        (Fold::Sum, "1250", vec![Conversion::Round(-2)], Some("1300")),
        (Fold::Sum, "", vec![Conversion::Coalesce(numeric("0"))], Some("0")),
        (Fold::Sum, "-2.5", cast(Type::Int), Some("-3")),
        (Fold::Sum, "32767.5", cast(Type::SmallInt), None),
        (Fold::Sum, "NaN", cast(Type::BigInt), None),
        (Fold::Sum, "99.994", cast(Type::Numeric(Some((4, 2)))), Some("99.99")),
        (Fold::Sum, "99.995", cast(Type::Numeric(Some((4, 2)))), None),
        (Fold::Sum, "Infinity -Infinity", cast(Type::Numeric(Some((4, 2)))), Some("NaN")),
        (Fold::Sum, "Infinity", cast(Type::Numeric(Some((4, 2)))), None),
        (Fold::Sum, "-Infinity", cast(Type::Float), Some("-Infinity")),
        (Fold::Sum, &format!("1{}", "0".repeat(39)), cast(Type::Real), None),
    ] {
        let plan = plan(every_row(), &[of(function, "price", &conversions)], Expr::TRUE);
        let subtotal = |price| plan.subtotal(&vec![numeric(price); COLUMNS.len()]);
        let result = plan.evaluate(&prices.split_whitespace().map(subtotal).collect::<Vec<_>>());
        let text = result.ok().map(|rows| json::array_text(&rows[0]).replace(['[', ']', '"'], ""));
        assert_eq!(text.as_deref(), expected, "{function:?} of {prices}, then {conversions:?}");
    }
}
