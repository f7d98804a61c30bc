//! What does and does not change a contract's hash.

use shiprel::manifest::contract::Contract;
use shiprel::manifest::{Column, FieldOp, Kind, Mutation, Op, Param, PatchField, Table, TableName};
use shiprel::value::Type;
use shiprel::{Expr, Value};

fn items() -> TableName {
    TableName { schema: "public".into(), name: "items".into() }
}

fn rename(params: [(&str, Type); 2], key: usize, fields: Vec<(&str, FieldOp)>) -> Mutation {
    let fields = fields.into_iter().map(|(name, field)| (name.to_owned(), field)).collect();
    Mutation {
        name: "rename".into(),
        params: params.map(|(name, ty)| Param { name: name.into(), ty, default: None }).into(),
        kind: Kind::Accepted,
        ops: vec![Op::Update { table: items(), each: Vec::new(), key: vec![Expr::Param(key)], guard: None, fields }],
        checks: Vec::new(),
        queues_offline: true,
        returns: None,
        provable_kind: Kind::Accepted,
        reasons: Vec::new(),
        is_accepted_when_rooted: false,
        purges: false,
        supports: Vec::new(),
        undo: shiprel::manifest::Undo::Derived,
    }
}

fn count(subtract: bool) -> (&'static str, FieldOp) {
    ("edits", FieldOp::Inc { by: Expr::Const(Value::Int(1)), subtract })
}

fn original() -> Mutation {
    rename(
        [("id", Type::Uuid), ("title", Type::Text(None))],
        0,
        vec![("title", FieldOp::Set(Expr::Param(1))), count(false)],
    )
}

fn patched(kind: Kind, ty: Type) -> Contract {
    let column = |name: &str, ty| Column { name: name.into(), ty, nullable: false, default: None, server_fills: false };
    let columns = vec![column("id", Type::Uuid), column("title", ty)];
    let field = PatchField { column: "title".into(), set: kind, checks: Vec::new(), inc: None, reasons: Vec::new() };
    let table = Table {
        name: items(),
        columns,
        key: vec!["id".into()],
        references: Vec::new(),
        tree: None,
        soft_delete: None,
        patch: None,
    };
    Contract::of_field(&table, "patch:public.items", &field)
}

/// Queued writes carry these. If one has to change, so does the version.
#[test]
fn hashes_are_pinned_to_their_version() {
    let hashes = [Contract::of_mutation(&original()), patched(Kind::Accepted, Type::Text(None))];
    assert_eq!(
        hashes.map(|contract| [contract.hash, contract.hash_without_kind]),
        [
            ["v1-65f8514ce4aa3a0be6c04a83-accepted", "v1-65f8514ce4aa3a0be6c04a83"],
            ["v1-b5cc9f9e70d1930a9a4204a4-accepted", "v1-b5cc9f9e70d1930a9a4204a4"]
        ]
    );
}

#[test]
fn order_and_limits_are_no_part_of_a_contract() {
    let fields = vec![count(false), ("title", FieldOp::Set(Expr::Param(0)))];
    let reordered = rename([("title", Type::Text(Some(80))), ("id", Type::Uuid)], 1, fields);
    assert_eq!(Contract::of_mutation(&reordered), Contract::of_mutation(&original()));
}

#[test]
fn a_kind_changes_one_hash_only() {
    let demoted = Contract::of_mutation(&Mutation { kind: Kind::Request, ..original() });
    let patches = [Kind::Accepted, Kind::Request].map(|kind| patched(kind, Type::Text(None)));
    for [before, after] in [[Contract::of_mutation(&original()), demoted], patches] {
        assert_ne!(before.hash, after.hash);
        assert_eq!(before.hash_without_kind, after.hash_without_kind);
        assert_eq!(Contract::without_kind(&before.hash), Some(after.hash_without_kind));
    }
}

#[test]
fn every_change_of_meaning_changes_both_hashes() {
    let changes: [fn(&mut Mutation); 7] = [
        |_| {},
        |mutation| mutation.name.push('2'),
        |mutation| mutation.params[1].name = "label".into(),
        |mutation| mutation.params[1].ty = Type::Citext,
        |mutation| mutation.params[1].default = Some(Value::Null),
        |mutation| mutation.queues_offline = false,
        |mutation| {
            let Op::Update { fields, .. } = &mut mutation.ops[0] else { unreachable!() };
            fields[1].1 = count(true).1;
        },
    ];
    let changed = changes.map(|change| {
        let mut mutation = original();
        change(&mut mutation);
        Contract::of_mutation(&mutation)
    });
    let patches = [Type::Text(None), Type::Int].map(|ty| patched(Kind::Accepted, ty));
    let hashes = changed.iter().chain(&patches).flat_map(|contract| [&contract.hash, &contract.hash_without_kind]);
    assert_eq!(hashes.collect::<std::collections::BTreeSet<_>>().len(), 2 * (changed.len() + patches.len()));
}
