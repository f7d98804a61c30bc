//! Hashes of what a client relies on when it queues a write.
//!
//! A contract is spelled out as text, and that is hashed. The text holds only what gives a call its
//! meaning: not the order of parameters or of assignments, a length limit, or an enum's labels.

use sha2::{Digest, Sha256};

use crate::expr::{Comparison, Function};
use crate::manifest::{Conflict, FieldOp, Kind, Mutation, Op, Param, Patch, Table, TableName, Type};
use crate::{Expr, wire};

/// Begins every hash. It changes whenever the text of an existing contract would.
const VERSION: &str = "v1";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contract {
    pub hash: String,
    /// Leaves out the kind. While this is unchanged, a queued write means what it meant.
    pub hash_without_kind: String,
}

impl Contract {
    pub fn of_mutation(mutation: &Mutation) -> Self {
        let speller = Speller(&mutation.params);
        let params = mutation
            .params
            .iter()
            .map(|Param { name, ty, default }| form(&quoted(name), [type_text(ty), wire::array_text(default)]));
        let returns = mutation.returns.iter().map(|returns| {
            let columns = returns.columns.iter().map(|(name, ty)| form(&quoted(name), [type_text(ty)]));
            form(if returns.is_set { "set" } else { "one" }, [returns.is_scalar.to_string(), form("columns", columns)])
        });
        let parts = [
            quoted(&mutation.name),
            unordered("params", params),
            form("ops", mutation.ops.iter().map(|op| speller.op(op))),
            form("returns", returns),
            form("queues", [mutation.queues_offline.to_string()]),
        ];
        Self::of(&form("mutation", parts), mutation.kind.name())
    }

    pub fn of_patch(table: &Table, patch: &Patch) -> Self {
        let typed = |name: &String| {
            let column = table.columns.iter().find(|column| column.name == *name);
            form(&quoted(name), column.map(|column| type_text(&column.ty)))
        };
        let fields = unordered("fields", patch.fields.iter().map(|field| typed(&field.column)));
        let kinds = patch.fields.iter().map(|field| {
            form(&quoted(&field.column), [field.set].into_iter().chain(field.inc).map(Kind::name).map(String::from))
        });
        let parts = [quoted(&patch.name), unordered("key", table.key.iter().map(typed)), fields];
        Self::of(&form("patch", parts), &unordered("kinds", kinds))
    }

    fn of(meaning: &str, kind: &str) -> Self {
        let hash = |text: &str| format!("{VERSION}-{}", const_hex::encode(&Sha256::digest(text)[..12]));
        Self { hash: hash(&format!("{meaning} {kind}")), hash_without_kind: hash(meaning) }
    }
}

#[derive(Clone, Copy)]
struct Speller<'a>(&'a [Param]);

impl Speller<'_> {
    fn op(self, op: &Op) -> String {
        let (verb, table, rest) = match op {
            Op::Insert { table, values, on_conflict, .. } => {
                let values = values.iter().map(|(name, value)| form(&quoted(name), [self.expr(value)]));
                let conflict = on_conflict.iter().map(|conflict| match conflict {
                    Conflict::DoNothing => "nothing".to_owned(),
                    Conflict::DoUpdate { guard, fields } => {
                        form("update", [self.all("if", guard), self.fields(fields)])
                    }
                });
                ("insert", table, vec![unordered("values", values), form("conflict", conflict)])
            }
            Op::Update { table, key, guard, fields, .. } => {
                ("update", table, vec![self.all("key", key), self.all("if", guard), self.fields(fields)])
            }
            Op::Delete { table, key, guard, .. } => {
                ("delete", table, vec![self.all("key", key), self.all("if", guard)])
            }
        };
        let TableName { schema, name } = table;
        form(verb, [quoted(schema), quoted(name), self.all("each", op.each())].into_iter().chain(rest))
    }

    fn fields(self, fields: &[(String, FieldOp)]) -> String {
        let field = |(name, field): &(String, FieldOp)| {
            let head = match field {
                FieldOp::Set(_) => "set",
                FieldOp::Inc { subtract: false, .. } => "add",
                FieldOp::Inc { subtract: true, .. } => "subtract",
            };
            form(head, [quoted(name), self.expr(field.operand())])
        };
        unordered("fields", fields.iter().map(field))
    }

    fn all<'e>(self, head: &str, exprs: impl IntoIterator<Item = &'e Expr>) -> String {
        form(head, exprs.into_iter().map(|expr| self.expr(expr)))
    }

    fn expr(self, expr: &Expr) -> String {
        let head = match expr {
            Expr::Const(value) => return wire::array_text([value]),
            Expr::Column(name) => return form("column", [quoted(name)]),
            Expr::Param(position) => return form("param", self.0.get(*position).map(|param| quoted(&param.name))),
            Expr::Item(position) => return form("item", [position.to_string()]),
            Expr::Caller(ty) => return form("caller", [type_text(ty)]),
            Expr::Now => "now",
            Expr::Array(_) => "array",
            Expr::Compare(_, Comparison::Eq, _) => "=",
            Expr::Compare(_, Comparison::Ne, _) => "<>",
            Expr::Compare(_, Comparison::Lt, _) => "<",
            Expr::Compare(_, Comparison::Le, _) => "<=",
            Expr::Compare(_, Comparison::Gt, _) => ">",
            Expr::Compare(_, Comparison::Ge, _) => ">=",
            Expr::AnyOf(..) => "any",
            Expr::IsNull(_) => "null",
            Expr::Not(_) => "not",
            Expr::And(_) => "and",
            Expr::Or(_) => "or",
            Expr::Rank(..) => "rank",
            Expr::Apply(Function::Length, _) => "length",
            Expr::Apply(Function::Trim, _) => "trim",
            Expr::Distinct(_) => "distinct",
            Expr::Set(_) | Expr::Asked(_) | Expr::Cell(_) | Expr::OneOf(..) => "bound",
        };
        self.all(head, expr.children())
    }
}

/// Spelled here and not by `Display`, which is for people and free to change.
fn type_text(ty: &Type) -> String {
    let name = match ty {
        Type::Bool => "boolean",
        Type::SmallInt => "smallint",
        Type::Int => "integer",
        Type::BigInt => "bigint",
        Type::Real => "real",
        Type::Float => "float",
        Type::Numeric(_) => "numeric",
        Type::Text(_) => "text",
        Type::Uuid => "uuid",
        Type::Date => "date",
        Type::Time => "time",
        Type::Timestamp => "timestamp",
        Type::TimestampTz => "timestamptz",
        Type::Bytes => "bytea",
        Type::Json => "json",
        Type::Jsonb => "jsonb",
        Type::Interval => "interval",
        Type::Citext => "citext",
        Type::Enum { name, .. } => return form("enum", [quoted(name)]),
        Type::Array(element) => return form("array", [type_text(element)]),
        Type::Other(name) => return form("other", [quoted(name)]),
    };
    name.to_owned()
}

fn form(head: &str, parts: impl IntoIterator<Item = String>) -> String {
    format!("{head}({})", parts.into_iter().collect::<Vec<_>>().join(","))
}

fn unordered(head: &str, parts: impl Iterator<Item = String>) -> String {
    let mut parts: Vec<_> = parts.collect();
    parts.sort();
    form(head, parts)
}

/// With its length first, so that no name can pass for structure.
fn quoted(name: &str) -> String {
    format!("{}:{name}", name.len())
}
