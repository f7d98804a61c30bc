//! Copies of analysed trees that read other columns, or fewer rows.

use super::nodes::{Query, Var};
use super::text::{Field, Node};

impl Node {
    /// A copy of an expression with no subquery, whose variables name the row at `place` of its own query.
    pub fn at_place(&self, place: i64) -> Self {
        self.replacing(&|node| {
            let moved = || node.clone().with("varno", number(place)).with("varnosyn", number(place));
            node.get::<Var>()
                .map(|var| moved().with("varattnosyn", number(var.number())).with("varlevelsup", number(0)))
        })
    }

    /// A copy whose variables read this column of their row.
    pub fn at_column(&self, column: i64) -> Self {
        self.replacing(&|node| {
            node.is::<Var>().then(|| node.clone().with("varattno", number(column)).with("varattnosyn", number(column)))
        })
    }
}

impl Query {
    /// A copy that returns these columns of the row that `var` reads. Their types are wrong, so it is only for deparsing.
    pub fn returning_columns(&self, var: &Var, columns: &[i64]) -> Self {
        let old = self.target_list();
        let select = |column: &i64| {
            let value = var.at_column(*column).at_place(var.place());
            let entry = Node::clone(old[0]).with("expr", Field::Node(value));
            entry.with("resname", Field::Absent).with("ressortgroupref", number(0))
        };
        let sorted_by = old.iter().map(|entry| Node::clone(entry).with("resjunk", Field::Words("true".into())));
        let all = columns.iter().map(select).chain(sorted_by).zip(1..);
        let all = all.map(|(entry, position)| Field::Node(entry.with("resno", number(position))));
        Self(self.0.clone().with("targetList", Field::List(all.collect())))
    }

    /// A copy that Postgres prints with each column's table. It leaves out the name of a lone table, and `ORDER BY b`
    /// would then mean an output that is called `b`.
    pub(super) fn qualified(&self) -> Self {
        let [entry] = self.range_table()[..] else { return self.clone() };
        Self(self.0.clone().with("rtable", Field::List(vec![Field::Node(entry.clone()); 2])))
    }

    /// A copy that reads only the rows that meet a condition, at any depth, as if row security hid the others.
    /// `condition` is given each query and each place in its range table, and has no subquery.
    pub fn restricted(&self, condition: &impl Fn(&Self, i64) -> Option<Node>) -> Self {
        let inner = self.replacing(&|node| {
            let query = node.get::<Self>().filter(|query| !std::ptr::eq(*query, self))?;
            Some(query.restricted(condition).0)
        });
        let inner = Self(inner);
        let restrict = |(entry, place): (&Node, i64)| {
            Field::Node(match condition(self, place) {
                Some(term) => entry.clone().with("securityQuals", Field::List(vec![Field::Node(term.at_place(place))])),
                None => entry.clone(),
            })
        };
        let entries: Vec<_> = inner.range_table().into_iter().zip(1..).map(restrict).collect();
        if entries.is_empty() { inner } else { Self(inner.0.with("rtable", Field::List(entries))) }
    }
}

fn number(value: i64) -> Field {
    Field::Words(value.to_string())
}
