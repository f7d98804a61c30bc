//! The expressions that predicates, checks and ops are made of.

use serde::{Deserialize, Serialize};

use crate::Value;
use crate::value::Type;

/// A position in the sets of an access rule.
pub type SetId = usize;

/// An expression with SQL's three-valued logic.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Expr {
    Const(Value),
    /// A column of the row at hand.
    Column(String),
    /// A parameter of the function, counted from zero.
    Param(usize),
    /// The element at hand of one of the arrays of an [`Op`](crate::manifest::Op).
    Item(usize),
    /// `ship.user_id()`, cast to this type.
    Caller(Type),
    /// `now()`.
    Now,
    /// The members of a set, as an array. It appears only in access rules.
    Set(SetId),
    /// Whether a [`PostgresCheck`](crate::access::PostgresCheck) holds for the row. It appears only in access rules,
    /// under nothing but `And` and `Or`.
    PostgresCheck(usize),
    Array(Vec<Expr>),
    Compare(Box<Expr>, Comparison, Box<Expr>),
    /// `needle = ANY (array)`.
    AnyOf(Box<Expr>, Box<Expr>),
    IsNull(Box<Expr>),
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    /// The position of an enum's label among these, which is how enums are ordered.
    Rank(Box<Expr>, Vec<String>),
    /// A `Column` once [bound](crate::expr::Filter::bind): a position in the row.
    Cell(usize),
    /// An `AnyOf` once bound: the values are sorted and distinct, with a null last.
    OneOf(Box<Expr>, Vec<Value>),
    Apply(Function, Box<Expr>),
    /// Whether no two positions of these arrays, taken side by side, hold equal elements in them
    /// all. It appears only as a whole [`Check`](crate::manifest::Check), over parameters.
    Distinct(Vec<Expr>),
    /// Whether the row has the related rows that its query's `related` asks for at this position. It is never unknown,
    /// and appears under nothing but `And` and `Or`.
    Related(usize),
    /// A time that moves with the clock. It appears only as one side of a `Compare`, in predicates and access rules.
    Clock(Clock),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Clock {
    /// `now()` plus this interval.
    Instant { months: i32, days: i32, micros: i64 },
    /// `current_date` plus these days.
    Date { days: i32 },
}

/// A function of one text. Each gives null for null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Function {
    /// The count of code points, as an `integer`.
    Length,
    /// Without the spaces (U+0020, and no other) at either end.
    Trim,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl Expr {
    pub const TRUE: Self = Self::Const(Value::Bool(true));
    pub const FALSE: Self = Self::Const(Value::Bool(false));

    /// The operands of this expression.
    pub fn children(&self) -> Vec<&Self> {
        match self {
            Self::Const(_)
            | Self::Column(_)
            | Self::Param(_)
            | Self::Item(_)
            | Self::Caller(_)
            | Self::Now
            | Self::Clock(_)
            | Self::Set(_)
            | Self::PostgresCheck(_)
            | Self::Related(_)
            | Self::Cell(_) => Vec::new(),
            Self::Array(items) | Self::And(items) | Self::Or(items) | Self::Distinct(items) => items.iter().collect(),
            Self::Compare(left, _, right) | Self::AnyOf(left, right) => vec![left, right],
            Self::IsNull(inner)
            | Self::Not(inner)
            | Self::Rank(inner, _)
            | Self::OneOf(inner, _)
            | Self::Apply(_, inner) => {
                vec![inner]
            }
        }
    }

    /// The same expression over operands that `change` has replaced.
    pub fn map_children(&self, mut change: impl FnMut(&Self) -> Self) -> Self {
        let mut all = |items: &[Self]| items.iter().map(&mut change).collect();
        match self {
            Self::Const(_)
            | Self::Column(_)
            | Self::Param(_)
            | Self::Item(_)
            | Self::Caller(_)
            | Self::Now
            | Self::Clock(_)
            | Self::Set(_)
            | Self::PostgresCheck(_)
            | Self::Related(_)
            | Self::Cell(_) => self.clone(),
            Self::Array(items) => Self::Array(all(items)),
            Self::And(items) => Self::And(all(items)),
            Self::Or(items) => Self::Or(all(items)),
            Self::Compare(left, how, right) => Self::Compare(change(left).into(), *how, change(right).into()),
            Self::AnyOf(needle, array) => Self::AnyOf(change(needle).into(), change(array).into()),
            Self::IsNull(inner) => Self::IsNull(change(inner).into()),
            Self::Not(inner) => Self::Not(change(inner).into()),
            Self::Rank(inner, labels) => Self::Rank(change(inner).into(), labels.clone()),
            Self::OneOf(needle, values) => Self::OneOf(change(needle).into(), values.clone()),
            Self::Apply(function, inner) => Self::Apply(*function, change(inner).into()),
            Self::Distinct(arrays) => Self::Distinct(all(arrays)),
        }
    }

    /// Whether `wanted` is true of this expression or of anything under it.
    pub fn contains(&self, wanted: impl Fn(&Self) -> bool) -> bool {
        let mut found = false;
        self.visit(&mut |part| found |= wanted(part));
        found
    }

    pub fn reads_clock(&self) -> bool {
        self.contains(|part| matches!(part, Self::Now | Self::Clock(_)))
    }

    /// The names of the columns that it reads, with repeats.
    pub fn columns(&self) -> Vec<&str> {
        let mut names = Vec::new();
        self.visit(&mut |part| {
            if let Self::Column(name) = part {
                names.push(name.as_str());
            }
        });
        names
    }

    /// Calls `see` with this expression and everything under it.
    pub fn visit<'a>(&'a self, see: &mut impl FnMut(&'a Self)) {
        see(self);
        for child in self.children() {
            child.visit(see);
        }
    }
}
