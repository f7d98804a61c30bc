//! Hashes of what a client relies on when it queues a write.
//!
//! A contract is spelled out as text, and that is hashed. The text holds only what gives a call its
//! meaning: not the order of parameters or of assignments, a length limit, or an enum's labels.

use std::cmp::Ordering;

use sha2::{Digest, Sha256};

use super::{Conflict, FieldOp, Kind, Mutation, Op, Param, PatchField, Table, TableName, Undo};
use crate::Expr;
use crate::expr::{Comparison, Function};
use crate::value::{Type, json};

/// Begins every hash. It changes whenever the text of an existing contract would.
const VERSION: &str = "v1";
const HASH_BYTES: usize = 12;

/// How many migrations one write may pass through. It also ends a cycle.
pub const MAX_MIGRATIONS: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contract {
    /// The other hash, then the kind.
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
            .map(|Param { name, ty, default }| form(&quoted(name), [type_text(ty), json::array_text(default)]));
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
        // Only a declared policy counts. A new column can make an inverse impossible, and changes no write's meaning.
        let undo = match &mutation.undo {
            Undo::Derived | Undo::Impossible(_) => None,
            Undo::None => Some(form("undo", [])),
            Undo::By(other) => Some(form("undo", [quoted(other)])),
        };
        Self::of(hash(&form("mutation", parts.into_iter().chain(undo))), mutation.kind.name())
    }

    /// Each field has a contract of its own, so a queued patch does not care which others come and go.
    pub fn of_field(table: &Table, patch: &str, field: &PatchField) -> Self {
        let kinds = [field.set].into_iter().chain(field.inc.filter(|inc| *inc != field.set)).map(Kind::name);
        Self::of(Self::field_without_kind(table, patch, &field.column), &kinds.collect::<Vec<_>>().join("-"))
    }

    pub fn field_without_kind(table: &Table, patch: &str, column: &str) -> String {
        let typed = |name: &str| {
            let column = table.columns.iter().find(|column| column.name == name);
            form(&quoted(name), column.map(|column| type_text(&column.ty)))
        };
        let key = unordered("key", table.key.iter().map(|name| typed(name)));
        hash(&form("patch", [quoted(patch), key, form("fields", [typed(column)])]))
    }

    /// The contract of a patch, from each of its columns and that one's hash.
    pub fn of_fields<'a>(fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
        let mut fields: Vec<_> = fields.into_iter().collect();
        fields.sort_by(|left, right| column_order(left.0, right.0));
        fields.into_iter().map(|(_, hash)| hash).collect::<Vec<_>>().join(",")
    }

    /// Reads a hash that a person pasted, with its kind or without.
    pub fn without_kind(text: &str) -> Option<String> {
        let text = text.to_ascii_lowercase();
        let mut parts = text.split('-');
        let (version, digits) = (parts.next()?, parts.next()?);
        let is_hash = version == VERSION && const_hex::decode_to_array::<_, HASH_BYTES>(digits).is_ok();
        (is_hash && parts.all(|kind| Kind::named(kind).is_some())).then(|| format!("{version}-{digits}"))
    }

    fn of(hash_without_kind: String, kind: &str) -> Self {
        Self { hash: format!("{hash_without_kind}-{kind}"), hash_without_kind }
    }
}

/// The order of the hashes in a patch's contract, which is JavaScript's order of strings.
pub fn column_order(left: &str, right: &str) -> Ordering {
    left.encode_utf16().cmp(right.encode_utf16())
}

fn hash(meaning: &str) -> String {
    format!("{VERSION}-{}", const_hex::encode(&Sha256::digest(meaning)[..HASH_BYTES]))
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
            Expr::Const(value) => return json::array_text([value]),
            Expr::Column(name) => return form("column", [quoted(name)]),
            Expr::Param(position) => return form("param", self.0.get(*position).map(|param| quoted(&param.name))),
            Expr::Item(position) => return form("item", [position.to_string()]),
            Expr::Caller(ty) => return form("caller", [type_text(ty)]),
            Expr::Now => "now",
            Expr::Clock(_) => unreachable!("no mutation has it"),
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
            Expr::Set(_) | Expr::PostgresCheck(_) | Expr::Related(_) | Expr::Cell(_) | Expr::OneOf(..) => "bound",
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
