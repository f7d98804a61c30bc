//! The kind rules: whether any invariant can refuse a mutation, on any base and in any order.

use std::cmp::Ordering;

use crate::expr::Comparison;
use crate::invariant::{Invariant, Invariants, Nature, Verb};
use crate::manifest::{Check, FieldOp, Kind, Op, Param, Type};
use crate::{Expr, Value};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proof {
    /// Why the mutation is not `accepted`: a sentence for each op and invariant at odds.
    pub reasons: Vec<String>,
    pub checks: Vec<Check>,
}

impl Proof {
    /// Judges a mutation's ops, each with the invariants of its table.
    pub fn judge(&mut self, params: &[Param], ops: &[(&Op, &Invariants)]) {
        for (position, &(op, table)) in ops.iter().enumerate() {
            Judge { params, earlier: &ops[..position], table, change: Change::of(op, table), proof: self }.op(op);
        }
    }

    pub fn kind(&self) -> Kind {
        if self.reasons.is_empty() { Kind::Accepted } else { Kind::Request }
    }

    pub fn object(&mut self, reason: String) {
        if !self.reasons.contains(&reason) {
            self.reasons.push(reason);
        }
    }

    /// Has the client verify `holds` at the call, unless it can never be false.
    pub fn require(&mut self, constraint: &str, holds: Expr) {
        let is_constant = !holds.contains(|part| matches!(part, Expr::Param(_) | Expr::Caller(_)));
        let check = Check { constraint: constraint.to_owned(), holds, each: Vec::new() };
        if (!is_constant || check.holds.truth(&[]) == Some(false)) && !self.checks.contains(&check) {
            self.checks.push(check);
        }
    }
}

/// What one op does to each column that it touches. An insert touches them all.
struct Change {
    verb: Verb,
    /// `None` where only the server can tell.
    fields: Vec<(String, Option<FieldOp>)>,
}

impl Change {
    fn of(op: &Op, table: &Invariants) -> Self {
        match op {
            Op::Insert { values, .. } => {
                let fields = table.columns.iter().map(|column| {
                    let given = values.iter().find(|(name, _)| *name == column.name).map(|(_, value)| value);
                    (column.name.clone(), given.or(column.default.as_ref()).cloned().map(FieldOp::Set))
                });
                Self { verb: Verb::Insert, fields: fields.collect() }
            }
            Op::Update { fields, .. } => Self {
                verb: Verb::Update,
                fields: fields.iter().map(|(name, field)| (name.clone(), Some(field.clone()))).collect(),
            },
            Op::Delete { .. } => Self { verb: Verb::Delete, fields: Vec::new() },
        }
    }

    fn field(&self, column: &str) -> Option<&FieldOp> {
        self.fields.iter().find(|(name, _)| name == column)?.1.as_ref()
    }

    /// The column's new value, if the client knows it exactly.
    fn value(&self, column: &str) -> Option<&Expr> {
        match self.field(column)? {
            FieldOp::Set(value) if !value.contains(|part| *part == Expr::Now) => Some(value),
            _ => None,
        }
    }

    fn touched<'a>(&self, columns: &'a [String]) -> Option<&'a str> {
        columns.iter().map(String::as_str).find(|column| self.fields.iter().any(|(name, _)| name == column))
    }

    fn is_null(&self, column: &str) -> bool {
        self.value(column) == Some(&Expr::Const(Value::Null))
    }
}

struct Judge<'a> {
    params: &'a [Param],
    earlier: &'a [(&'a Op, &'a Invariants)],
    table: &'a Invariants,
    change: Change,
    proof: &'a mut Proof,
}

impl Judge<'_> {
    fn op(&mut self, op: &Op) {
        match op {
            Op::Insert { .. } => self.new_key(),
            Op::Update { key, guard, .. } | Op::Delete { key, guard, .. } => {
                if guard.is_some() || key.iter().any(|value| self.may_be_null(value) || *value == Expr::Now) {
                    self.object(None, "can match no row, since its WHERE clause does more than give the key");
                }
            }
        }
        if self.earlier.iter().any(|(op, table)| matches!(op, Op::Delete { .. }) && self.is_reached_from(table)) {
            self.object(None, "can need a row that this mutation has just deleted");
        }
        self.values();
        for invariant in &self.table.invariants {
            if let Some(trouble) = self.trouble(invariant) {
                let column = self.change.touched(&invariant.columns).filter(|_| self.change.verb == Verb::Update);
                self.object(column, &trouble);
            }
        }
    }

    fn values(&mut self) {
        for column in &self.table.columns {
            let name = column.name.as_str();
            let trouble = match self.change.fields.iter().find(|(touched, _)| touched == name) {
                None => continue,
                Some((_, None)) => "takes a value that only the server knows",
                Some((_, Some(FieldOp::Set(value) | FieldOp::Inc { by: value, .. })))
                    if !column.nullable && self.may_be_null(value) =>
                {
                    "can violate its not-null constraint"
                }
                Some((_, Some(FieldOp::Set(_)))) if self.change.value(name).is_none() => "reads the server's clock",
                Some((_, Some(FieldOp::Inc { .. }))) if matches!(column.ty, Type::Real | Type::Float) => {
                    "rounds differently in each order"
                }
                Some(_) => continue,
            };
            self.object(Some(name), trouble);
        }
    }

    /// Only a uuid that the client has just made is sure to be free, and only once.
    fn new_key(&mut self) {
        let is_fresh = |name: &String| {
            let value = self.change.value(name);
            let is_uuid = matches!(value, Some(Expr::Param(position)) if self.params[*position].ty == Type::Uuid);
            let mut earlier = self.earlier.iter().filter(|(_, table)| table.id == self.table.id);
            let is_taken = earlier.any(|(op, table)| match op {
                Op::Insert { .. } => Change::of(op, table).value(name) == value,
                Op::Update { key, .. } | Op::Delete { key, .. } => key.iter().any(|part| Some(part) == value),
            });
            let mut keys = self.foreign_keys().filter(|foreign| foreign.columns.contains(name));
            is_uuid && !is_taken && keys.all(|foreign| self.has_new_parent(foreign))
        };
        if !self.table.key.iter().any(is_fresh) {
            self.object(None, "can violate its primary key, which is not a uuid that the client makes");
        }
    }

    /// What `invariant` can do to this op, as the end of a sentence.
    fn trouble(&mut self, invariant: &Invariant) -> Option<String> {
        let Invariant { name, columns, nature } = invariant;
        let verb = self.change.verb;
        let is_touched = verb == Verb::Insert || self.change.touched(columns).is_some();
        match nature {
            Nature::Check { holds, settled, is_strict } => {
                let passes = match holds {
                    _ if verb == Verb::Delete || (*settled && !is_touched) => true,
                    _ if *is_strict && columns.iter().any(|name| self.change.is_null(name)) => true,
                    Some(holds) => self.checks_at_call(name, holds) || (*settled && self.moves_away(holds)),
                    None => false,
                };
                (!passes).then(|| format!("can violate check constraint \"{name}\""))
            }
            Nature::Unique => is_touched.then(|| format!("can violate unique or exclusion constraint \"{name}\"")),
            Nature::ForeignKey { .. } if !is_touched || columns.iter().all(|name| self.change.is_null(name)) => None,
            Nature::ForeignKey { is_tree: true, .. } if verb == Verb::Update => {
                Some(format!("can make a cycle through foreign key \"{name}\""))
            }
            Nature::ForeignKey { cascades, .. } => {
                // A cascade makes a missing parent a purged row, but only if the op names the whole parent.
                let is_named = columns.iter().all(|name| self.change.value(name).is_some());
                let is_safe = (*cascades && is_named) || self.has_new_parent(invariant);
                (!is_safe).then(|| format!("can violate foreign key \"{name}\""))
            }
            Nature::Referrer { cascades } => {
                (verb == Verb::Delete && !cascades).then(|| format!("can be blocked by foreign key \"{name}\""))
            }
            Nature::Generated => (verb == Verb::Update && is_touched)
                .then(|| format!("changes generated column \"{name}\", which only the server computes")),
            Nature::Hook { word, on } => {
                on.contains(&verb).then(|| format!("fires {word} \"{name}\", which can refuse or change it"))
            }
            Nature::Policy { on, only_reads } => {
                let mut state = columns.iter().filter(|column| !self.is_key(column));
                let column = state.find(|column| !only_reads || self.change.touched(&[(*column).clone()]).is_some())?;
                on.contains(&verb).then(|| format!("can be refused by policy \"{name}\", which reads \"{column}\""))
            }
            Nature::Partitioning => (verb == Verb::Insert).then(|| "can find no partition for the row".to_owned()),
        }
    }

    /// Hands the constraint to the client, if this op sets every column that it reads.
    fn checks_at_call(&mut self, name: &str, holds: &Expr) -> bool {
        let is_known = !holds.contains(|part| match part {
            Expr::Column(column) => self.change.value(column).is_none(),
            other => *other == Expr::Now,
        });
        if is_known {
            self.proof.require(name, self.substitute(holds));
        }
        is_known
    }

    fn substitute(&self, expr: &Expr) -> Expr {
        match expr {
            Expr::Column(name) => self.change.value(name).unwrap_or(expr).clone(),
            _ => expr.map_children(|child| self.substitute(child)),
        }
    }

    /// Whether `holds` bounds a column by a constant, and a constant `Inc` takes it the other way.
    fn moves_away(&self, holds: &Expr) -> bool {
        let Expr::Compare(left, how, right) = holds else { return false };
        let (column, is_floor) = match (&**left, how, &**right) {
            (_, Comparison::Eq | Comparison::Ne, _) => return false,
            (Expr::Column(column), _, Expr::Const(_)) => (column, matches!(how, Comparison::Gt | Comparison::Ge)),
            (Expr::Const(_), _, Expr::Column(column)) => (column, matches!(how, Comparison::Lt | Comparison::Le)),
            _ => return false,
        };
        let Some(FieldOp::Inc { by: Expr::Const(by), subtract }) = self.change.field(column) else { return false };
        let sign = match by {
            Value::Int(_) | Value::BigInt(_) => by.cmp(&Value::Int(0)),
            Value::Numeric(digits) if digits.ends_with(|last: char| last.is_ascii_digit()) => {
                by.cmp(&Value::Numeric("0".into()))
            }
            _ => return false,
        };
        sign == Ordering::Equal || (sign.is_gt() != *subtract) == is_floor
    }

    /// Whether an earlier op inserts the row that `foreign` will point to.
    fn has_new_parent(&self, foreign: &Invariant) -> bool {
        let Nature::ForeignKey { parent, parent_columns, .. } = &foreign.nature else { return false };
        self.earlier.iter().filter(|(op, table)| matches!(op, Op::Insert { .. }) && table.id == *parent).any(
            |(op, table)| {
                let inserted = Change::of(op, table);
                let mut pairs = foreign.columns.iter().zip(parent_columns);
                pairs.all(|(own, its)| self.change.value(own).is_some_and(|own| inserted.value(its) == Some(own)))
            },
        )
    }

    /// Whether deleting from `other` can remove this op's row, or the one that it points to.
    fn is_reached_from(&self, other: &Invariants) -> bool {
        let is_referred = other.invariants.iter().any(|invariant| matches!(invariant.nature, Nature::Referrer { .. }));
        other.id == self.table.id || (is_referred && self.foreign_keys().next().is_some())
    }

    fn foreign_keys(&self) -> impl Iterator<Item = &Invariant> {
        self.table.invariants.iter().filter(|invariant| matches!(invariant.nature, Nature::ForeignKey { .. }))
    }

    fn is_key(&self, column: &String) -> bool {
        self.table.key.contains(column) || self.foreign_keys().any(|foreign| foreign.columns.contains(column))
    }

    fn may_be_null(&self, value: &Expr) -> bool {
        match value {
            Expr::Array(_) | Expr::IsNull(_) => false,
            Expr::AnyOf(..) => true,
            Expr::Const(value) => value.is_null(),
            Expr::Param(position) => self.params[*position].default.as_ref().is_some_and(Value::is_null),
            _ => value.children().into_iter().any(|child| self.may_be_null(child)),
        }
    }

    fn object(&mut self, column: Option<&str>, trouble: &str) {
        let table = &self.table.table;
        let action = match (self.change.verb, column) {
            (Verb::Insert, Some(column)) => format!("Inserting column \"{column}\" of"),
            (Verb::Insert, None) => "Inserting into".to_owned(),
            (Verb::Delete, _) => "Deleting from".to_owned(),
            (Verb::Update, None) => "Updating".to_owned(),
            (Verb::Update, Some(column)) => match self.change.field(column) {
                Some(FieldOp::Inc { subtract: true, .. }) => format!("Decrementing column \"{column}\" of"),
                Some(FieldOp::Inc { .. }) => format!("Incrementing column \"{column}\" of"),
                _ => format!("Setting column \"{column}\" of"),
            },
        };
        self.proof.object(format!("{action} table \"{table}\" {trouble}."));
    }
}
