//! The generated JavaScript must agree with ShipRel's own evaluator. These tests need Node.

use std::path::Path;
use std::process::Command;

use ship_client::{Error, Problem, generate};
use shiprel::expr::Comparison::{Eq, Ge, Gt, Le, Lt, Ne};
use shiprel::manifest::{Column, Query, Table, TableName};
use shiprel::value::{Type, json};
use shiprel::{Expr, Manifest, Value};

const LABELS: [&str; 3] = ["open", "blocked", "done"];

/// A column's type, and values that it may hold or be compared with.
fn cases() -> Vec<(Type, Vec<Value>, Vec<Value>)> {
    let texts = |texts: &[&str]| texts.iter().map(|text| Value::Text((*text).into())).collect::<Vec<_>>();
    let numerics = ["-Infinity", "-1.5", "0", "1.0", "1.00", "1.000000000000000000001", "NaN"];
    let mixed = ["7.0", "7.5", "9007199254740992", "NaN"];
    let ints = |items: &[Value]| Value::Array(items.to_vec());
    let alone = |ty, values| (ty, values, Vec::new());
    vec![
        alone(Type::Bool, vec![Value::Bool(false), Value::Bool(true)]),
        (Type::Int, vec![Value::Int(-1), Value::Int(7)], vec![Value::BigInt(7), Value::BigInt(i64::MAX)]),
        alone(Type::BigInt, [(1 << 53) + 1, 1 << 53, i64::MIN].map(Value::BigInt).into()),
        (Type::Real, [0.1, 0.5, f32::NAN].map(Value::Real).into(), [0.1, 0.5].map(Value::Float).into()),
        alone(Type::Float, [-0.0, 0.0, 1e21, f64::NEG_INFINITY, f64::NAN].map(Value::Float).into()),
        alone(Type::Numeric(None), numerics.map(|text| Value::Numeric(text.into())).into()),
        alone(Type::Text(None), texts(&["", "Zz", "a0", "\u{ff5e}", "😀", "</script>\u{2028}\"\\"])),
        (
            Type::BigInt,
            [7, (1 << 53) + 1].map(Value::BigInt).into(),
            mixed.map(|text| Value::Numeric(text.into())).into(),
        ),
        (
            Type::Numeric(None),
            mixed.map(|text| Value::Numeric(text.into())).into(),
            vec![Value::Int(7), Value::BigInt(1 << 53)],
        ),
        (
            Type::Date,
            [i32::MIN, 0, 1, 2_000_000_000].map(Value::Date).into(),
            [i64::MIN, 0, 1].map(Value::Timestamp).into(),
        ),
        alone(Type::Uuid, [[0; 16], [0xa0; 16], [9; 16]].map(Value::Uuid).into()),
        alone(Type::Date, [i32::MIN, -800_000, -730_120, 0, 4_000_000, i32::MAX].map(Value::Date).into()),
        alone(Type::Time, [0, 130_000, 131_000].map(Value::Time).into()),
        alone(Type::TimestampTz, [i64::MIN, -1 << 57, -1, 0, 1 << 60, i64::MAX].map(Value::TimestampTz).into()),
        alone(Type::Bytes, [&[][..], &[0, 255], &[16]].map(|bytes| Value::Bytes(bytes.into())).into()),
        alone(Type::Enum { name: "status".into(), labels: LABELS.map(String::from).into() }, texts(&LABELS)),
        alone(
            Type::Array(Type::Int.into()),
            vec![ints(&[]), ints(&[Value::Int(1)]), ints(&[Value::Int(1), Value::Null]), ints(&[Value::Int(2)])],
        ),
    ]
}

fn predicates(ty: &Type, constants: &[Value]) -> Vec<Expr> {
    let cell = || Box::new(Expr::Column("cell".into()));
    let ranked = |expr: Box<Expr>| match ty {
        Type::Enum { labels, .. } => Expr::Rank(expr, labels.clone()).into(),
        _ => expr,
    };
    let mut all = vec![Expr::IsNull(cell()), Expr::And(Vec::new()), Expr::Or(Vec::new())];
    for constant in constants {
        let other = || Box::new(Expr::Const(constant.clone()));
        let tests = [Eq, Ne, Lt, Le, Gt, Ge].map(|how| Expr::Compare(ranked(cell()), how, ranked(other())));
        let unknown = Expr::Const(Value::Null);
        all.push(Expr::And(vec![tests[2].clone(), unknown.clone()]));
        all.push(Expr::Not(Expr::Or(vec![unknown.clone(), tests[4].clone()]).into()));
        all.push(Expr::Compare(other(), Lt, cell()));
        all.extend(tests);
        if !matches!(ty, Type::Array(_)) {
            let lists = [Expr::Array(vec![]), Expr::Array(vec![*other()]), Expr::Array(vec![unknown, *other()])];
            all.extend(lists.map(|list| Expr::AnyOf(cell(), list.into())));
        }
    }
    all
}

fn table(name: String, ty: Type) -> Table {
    let columns = vec![Column { name: "cell".into(), ty, nullable: true, default: None, server_fills: false }];
    Table {
        name: TableName { schema: "public".into(), name },
        columns,
        key: vec!["cell".into()],
        references: Vec::new(),
        tree: None,
        soft_delete: None,
        patch: None,
    }
}

fn query(name: String, table: &Table, predicate: Expr) -> Query {
    Query {
        name,
        params: Vec::new(),
        table: table.name.clone(),
        predicate,
        order: Vec::new(),
        is_one: false,
        includes: Vec::new(),
        related: Vec::new(),
        limit: None,
        projection: None,
    }
}

fn bound(expr: &Expr) -> Expr {
    if matches!(expr, Expr::Column(_)) { Expr::Cell(0) } else { expr.map_children(bound) }
}

#[test]
fn predicates_give_the_same_three_truth_values() {
    let mut manifest = Manifest::default();
    let mut script = String::from(
        "import { queries } from './schema.js';
         function ask(name, cell) {
           const { table: { columns }, where } = queries[name];
           console.log(where({ cell: cell !== null && columns.cell.read ? columns.cell.read(cell) : cell }));
         }\n",
    )
    .into_bytes();
    let mut expected = Vec::new();
    for (ty, mut values, others) in cases() {
        values.push(Value::Null);
        let table = table(format!("t{}", manifest.tables.len()), ty.clone());
        for predicate in predicates(&ty, &[values.clone(), others].concat()) {
            let name = format!("q{}", manifest.queries.len());
            for value in &values {
                script.extend(format!("ask('{name}', ").bytes());
                json::write_value(&mut script, value);
                script.extend(b");\n");
                let truth = bound(&predicate).truth(std::slice::from_ref(value));
                expected.push((serde_json::json!(truth).to_string(), format!("{predicate:?} over {value:?}")));
            }
            manifest.queries.push(query(name, &table, predicate));
        }
        manifest.tables.push(table);
    }

    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("expressions");
    for file in generate(&manifest, &Default::default()).unwrap() {
        assert!(!file.contents.contains("</script"), "{} cannot be inlined in a page", file.path);
        let path = folder.join(file.path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, file.contents).unwrap();
    }
    std::fs::write(folder.join("ask.js"), script).unwrap();
    let output = Command::new("node").arg(folder.join("ask.js")).env("FORCE_COLOR", "0").output().expect("node runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let answers = String::from_utf8(output.stdout).unwrap();
    assert_eq!(answers.lines().count(), expected.len());
    for (answer, (truth, case)) in answers.lines().zip(&expected) {
        assert_eq!(answer, truth, "{case}");
    }
}

#[test]
fn a_query_that_the_client_could_not_evaluate_is_an_error() {
    let table = table("items".into(), Type::Int);
    let hidden = query("open_items".into(), &table, Expr::IsNull(Expr::Column("secret".into()).into()));
    let manifest = Manifest { tables: vec![table], queries: vec![hidden], ..Manifest::default() };
    let problem = Problem::UnknownColumn("secret".into());
    assert_eq!(generate(&manifest, &Default::default()), Err(Error { function: "open_items".into(), problem }));
}
