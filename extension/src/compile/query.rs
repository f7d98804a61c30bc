//! The parts of an analysed query.

use pgrx::pg_sys::{self, CmdType, JoinType, Oid, ParamKind, RTEKind, SubLinkType};

use super::tree::{Field, Node};

/// The clauses that make a query's rows more than a filter of its tables' rows, with their SQL names.
const RESHAPING: [(&str, &str); 10] = [
    ("limitCount", "LIMIT"),
    ("limitOffset", "OFFSET"),
    ("hasAggs", "an aggregate"),
    ("groupClause", "GROUP BY"),
    ("groupingSets", "GROUP BY"),
    ("havingQual", "HAVING"),
    ("hasWindowFuncs", "a window function"),
    ("hasTargetSRFs", "a set-returning function"),
    ("hasDistinctOn", "DISTINCT ON"),
    ("setOperations", "UNION, INTERSECT or EXCEPT"),
];

impl Node {
    /// The first clause of a query that does more than filter and project.
    pub fn reshaping_clause(&self) -> Option<&'static str> {
        let clauses = RESHAPING.iter().chain(&[("cteList", "WITH")]);
        clauses.into_iter().find(|(field, _)| self.has(field)).map(|(_, name)| *name)
    }

    pub fn is_plain_select(&self) -> bool {
        self.is("commandType", CmdType::CMD_SELECT) && self.reshaping_clause().is_none()
    }

    /// The expressions that a query returns.
    pub fn targets(&self) -> Vec<&Self> {
        let entries = self.list("targetList").into_iter().filter(|entry| !entry.has("resjunk"));
        entries.map(|entry| entry.child("expr")).collect()
    }

    /// The `value` of `SELECT value`.
    pub fn bare_value(&self) -> Option<&Self> {
        let is_bare =
            self.is_plain_select() && !self.has("rtable") && self.conditions().is_empty() && !self.contains("VAR");
        if let [value] = self.targets()[..] { is_bare.then_some(value) } else { None }
    }

    /// The `value` of `(SELECT value)`.
    pub fn bare_subquery(&self) -> Option<&Self> {
        self.child("subselect").bare_value().filter(|_| self.is("subLinkType", SubLinkType::EXPR_SUBLINK))
    }

    /// The terms of a query's `WHERE` clause.
    pub fn conditions(&self) -> Vec<&Self> {
        self.child("jointree").get("quals").map(Self::conjuncts).unwrap_or_default()
    }

    /// The terms of `WHERE` and `ON`, unless an outer join lets rows count that fail them.
    pub fn inner_conditions(&self) -> Option<Vec<&Self>> {
        let (mut conditions, mut pending) = (self.conditions(), self.child("jointree").list("fromlist"));
        while let Some(item) = pending.pop() {
            if item.tag() == "JOINEXPR" {
                item.is("jointype", JoinType::JOIN_INNER).then_some(())?;
                conditions.extend(item.get("quals").map(Self::conjuncts).unwrap_or_default());
                pending.extend([item.child("larg"), item.child("rarg")]);
            }
        }
        Some(conditions)
    }

    /// The same tables, selecting `value` wherever `conditions` hold.
    pub fn listing(&self, value: &Self, conditions: &[&Self]) -> Self {
        let from = self.child("jointree").clone().with("quals", Self::all_of(conditions));
        self.clone()
            .with("jointree", Field::Node(from))
            .with("targetList", Self::selecting(value))
            .with("sortClause", Field::Absent)
            .with("distinctClause", Field::Absent)
    }

    /// The parameters of the function that this stands in.
    pub fn parameters(&self) -> Vec<&Self> {
        self.descendants().into_iter().filter(|node| node.parameter().is_some()).collect()
    }

    /// Which of the function's parameters this is, from zero.
    pub fn parameter(&self) -> Option<usize> {
        (self.tag() == "PARAM" && self.is("paramkind", ParamKind::PARAM_EXTERN))
            .then(|| self.int("paramid") as usize - 1)
    }

    /// The table or view of a range table entry.
    pub fn relation(&self) -> Option<Oid> {
        self.is("rtekind", RTEKind::RTE_RELATION).then(|| self.oid("relid"))
    }

    /// The numbers of the columns that a query reads from one of its entries, as permissions count them.
    pub fn columns_read(&self, entry: &Self) -> Vec<i64> {
        let permissions = match entry.word("perminfoindex") {
            "" => entry,
            _ => self.list("rteperminfos")[entry.int("perminfoindex") as usize - 1],
        };
        let offset = i64::from(pg_sys::FirstLowInvalidHeapAttributeNumber);
        permissions.numbers("selectedCols").into_iter().map(|bit| bit + offset).collect()
    }
}
