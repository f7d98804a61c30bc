//! The parts of an analysed query, and the queries that are made from it.

use pgrx::pg_sys::{self, CmdType, JoinType};
use shiprel::Value;

use super::analyzer::constant;
use super::nodes::{JoinExpr, Query, RelationEntry, SortClause, TargetEntry, Var};
use super::text::{Field, Node};

impl Query {
    /// The SQL name of the first clause that does more than filter and project.
    pub fn reshaping_clause(&self) -> Option<&'static str> {
        let clauses = [
            (self.limit().is_some(), "LIMIT"),
            (self.offset().is_some(), "OFFSET"),
            (self.has_aggregates(), "an aggregate"),
            (!self.group_by().is_empty() || !self.grouping_sets().is_empty(), "GROUP BY"),
            (self.having().is_some(), "HAVING"),
            (self.has_window_functions(), "a window function"),
            (self.has_set_returning_targets(), "a set-returning function"),
            (self.has_distinct_on(), "DISTINCT ON"),
            (self.set_operations().is_some(), "UNION, INTERSECT or EXCEPT"),
            (!self.ctes().is_empty(), "WITH"),
        ];
        clauses.into_iter().find_map(|(is_used, name)| is_used.then_some(name))
    }

    pub fn is_plain_select(&self) -> bool {
        self.command() == CmdType::CMD_SELECT && self.reshaping_clause().is_none()
    }

    /// The expressions that it returns.
    pub fn targets(&self) -> Vec<&Node> {
        self.target_list().into_iter().filter(|entry| !entry.is_junk()).map(TargetEntry::value).collect()
    }

    /// The expression that a term of its `ORDER BY` or `GROUP BY` stands for.
    pub fn sorted_value(&self, term: &SortClause) -> &Node {
        let entry = self.target_list().into_iter().find(|entry| entry.sort_reference() == term.sort_reference());
        entry.expect("a sort clause names a target").value()
    }

    /// The `value` of `SELECT value`.
    pub fn bare_value(&self) -> Option<&Node> {
        let is_bare = self.is_plain_select()
            && self.range_table().is_empty()
            && self.conditions().is_empty()
            && !self.contains::<Var>();
        if let [value] = self.targets()[..] { is_bare.then_some(value) } else { None }
    }

    /// The terms of its `WHERE` clause.
    pub fn conditions(&self) -> Vec<&Node> {
        self.join_tree().condition().map(Node::conjuncts).unwrap_or_default()
    }

    /// The terms of `WHERE` and `ON`, unless an outer join lets rows count that fail them.
    pub fn inner_conditions(&self) -> Option<Vec<&Node>> {
        let (mut conditions, mut pending) = (self.conditions(), self.join_tree().items());
        while let Some(item) = pending.pop() {
            if let Some(join) = item.get::<JoinExpr>() {
                (join.join_type() == JoinType::JOIN_INNER).then_some(())?;
                conditions.extend(join.condition().map(Node::conjuncts).unwrap_or_default());
                pending.extend([join.left(), join.right()]);
            }
        }
        Some(conditions)
    }

    /// The entry at a place in its range table.
    pub fn entry(&self, place: i64) -> &Node {
        self.range_table()[place as usize - 1]
    }

    /// The numbers of the columns that it reads from one of its entries, as permissions count them.
    pub fn columns_read(&self, entry: &RelationEntry) -> Vec<i64> {
        let offset = i64::from(pg_sys::FirstLowInvalidHeapAttributeNumber);
        self.selected_columns(entry).0.into_iter().map(|bit| bit + offset).collect()
    }

    /// The same tables, selecting `value` wherever `conditions` hold.
    pub fn listing(&self, value: &Node, conditions: &[&Node]) -> Self {
        let from = Node::clone(self.join_tree()).with("quals", all_of(conditions));
        self.clone()
            .set("jointree", Field::Node(from))
            .set("targetList", selecting(value))
            .set("sortClause", Field::Absent)
            .set("distinctClause", Field::Absent)
    }

    /// A copy with each parameter that has a value in `values` replaced by that.
    pub fn with_parameters(&self, values: &[Option<&Node>]) -> Self {
        Self(self.replacing(&|node| values.get(node.parameter()?).copied().flatten().cloned()))
    }

    /// Postgres 18 lists the terms of `GROUP BY` in an entry of their own. This copy has each term in the place of the
    /// variables that stand for it, as earlier versions do. A subquery's references to such terms stay.
    pub fn without_group_entry(&self) -> Self {
        let mut entries = self.range_table().into_iter().zip(1..);
        let Some((terms, place)) = entries.find_map(|(entry, place)| Some((entry.field("groupexprs")?, place))) else {
            return self.clone();
        };
        let terms: Vec<&Node> = terms;
        Self(self.replacing(&|node| match node.get::<Var>() {
            Some(var) if (var.place(), var.levels_up()) == (place, 0) => Some(terms[var.number() as usize - 1].clone()),
            _ => (node.is::<Self>() && !std::ptr::eq(node, &self.0)).then(|| node.clone()),
        }))
    }

    pub fn without_limit(&self) -> Self {
        self.clone().set("limitCount", Field::Absent)
    }

    pub fn without_limit_one(self) -> Self {
        if is_constant(self.limit(), 1) { self.set("limitCount", Field::Absent) } else { self }
    }

    /// `LIMIT 1` and `OFFSET 0` do not change whether a query has rows.
    pub fn without_idle_bounds(&self) -> Self {
        let query = self.clone().without_limit_one();
        if is_constant(query.offset(), 0) { query.set("limitOffset", Field::Absent) } else { query }
    }

    /// A copy that does not count the set-returning functions in its list as a [clause](Self::reshaping_clause).
    pub fn ignoring_set_returning_targets(&self) -> Self {
        self.clone().set("hasTargetSRFs", word("false"))
    }

    fn set(self, name: &str, value: Field) -> Self {
        Self(self.0.with(name, value))
    }
}

fn is_constant(bound: Option<&Node>, number: i64) -> bool {
    bound.and_then(constant).is_some_and(|bound| bound.value == Value::BigInt(number))
}

/// The opposite of [`Node::conjuncts`].
fn all_of(terms: &[&Node]) -> Field {
    let mut terms: Vec<_> = terms.iter().map(|term| Field::Node((*term).clone())).collect();
    if terms.len() < 2 {
        return terms.pop().unwrap_or(Field::Absent);
    }
    let fields = [("boolop", word("and")), ("args", Field::List(terms)), ("location", word("-1"))];
    Field::Node(Node::new("BOOLEXPR", fields))
}

/// A target list of one column.
fn selecting(value: &Node) -> Field {
    let fields = [
        ("expr", Field::Node(value.clone())),
        ("resno", word("1")),
        ("resname", word("member")),
        ("ressortgroupref", word("0")),
        ("resorigtbl", word("0")),
        ("resorigcol", word("0")),
        ("resjunk", word("false")),
    ];
    Field::List(vec![Field::Node(Node::new("TARGETENTRY", fields))])
}

pub(super) fn word(word: &str) -> Field {
    Field::Words(word.to_owned())
}
