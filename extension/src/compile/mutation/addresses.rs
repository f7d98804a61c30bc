//! The keys of an op's rows as SQL, for statements that look at those rows before or after it.

use pgrx::spi::quote_literal;
use shiprel::expr::Function;
use shiprel::manifest::Op;
use shiprel::value::json;
use shiprel::{Expr, Value};

use crate::catalog::Catalog;
use crate::catalog::keys::Part;
use crate::catalog::table::Table;

/// The rows that one op is about.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub catalog: &'a Catalog,
    pub table: &'a Table,
    pub key: &'a [Part],
    pub op: &'a Op,
}

impl Rows<'_> {
    /// Selects a row for each of the op's keys that the caller cannot read.
    pub fn unreadable(&self) -> String {
        self.out_of_reach("")
    }

    /// The same for those that the caller cannot update, if the op is an update whose keys alone find its rows.
    /// A row lock is under the policies for updates.
    pub fn unwritable(&self) -> Option<String> {
        let is_exact = self.address().len() == self.key.len() && (self.op.each().is_empty() || self.items().is_some());
        (is_exact && matches!(self.op, Op::Update { guard: None, .. })).then(|| self.out_of_reach(" FOR NO KEY UPDATE"))
    }

    fn out_of_reach(&self, lock: &str) -> String {
        let from = self.items().map(|items| format!("FROM {items}")).unwrap_or_default();
        let address = [vec!["true".to_owned()], self.address()].concat().join(" AND ");
        format!("SELECT {from} WHERE NOT EXISTS (SELECT FROM {} own WHERE {address}{lock})", self.table.sql)
    }

    /// The op's arrays as a table. An `IN` list has none, and gives only keys.
    pub fn items(&self) -> Option<String> {
        let array = |array: &Expr| if let Expr::Param(position) = array { Some(position + 1) } else { None };
        let arrays = self.op.each().iter().map(array).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())?;
        let calls: Vec<_> = arrays.iter().map(|number| format!("pg_catalog.unnest(${number})")).collect();
        let names: Vec<_> = (0..arrays.len()).map(|position| format!("item{position}")).collect();
        Some(format!("ROWS FROM ({}) items ({})", calls.join(", "), names.join(", ")))
    }

    /// Finds the stored rows, called `own`. Leaving out a part that has no spelling only checks more of them.
    pub fn address(&self) -> Vec<String> {
        let condition = |(position, part): (usize, &Part)| {
            let column = self.table.named(&part.name);
            let value = match self.op {
                Op::Update { key, .. } | Op::Delete { key, .. } => key[position].clone(),
                Op::Insert { values, .. } => match values.iter().find(|(name, _)| *name == part.name) {
                    Some((_, value)) => value.clone(),
                    None => self.catalog.column(column).default?,
                },
            };
            let values = match (&value, self.op.each()) {
                (Expr::Item(_), [Expr::Array(listed)]) => listed.clone(),
                (Expr::Item(_), [Expr::Const(Value::Array(listed))]) => {
                    listed.iter().cloned().map(Expr::Const).collect()
                }
                _ => vec![value],
            };
            let equal = |value| Some(format!("own.{} {} {}", column.sql, part.equals, part.spell(value)?));
            let alternatives = values.iter().map(equal).collect::<Option<Vec<_>>>()?;
            (!alternatives.is_empty()).then(|| format!("({})", alternatives.join(" OR ")))
        };
        self.key.iter().enumerate().filter_map(condition).collect()
    }
}

impl Part {
    /// `value` as it would be stored in this column.
    pub fn spell(&self, value: &Expr) -> Option<String> {
        Some(format!("CAST({} AS {})", spelling(value)?, self.type_sql))
    }
}

fn spelling(value: &Expr) -> Option<String> {
    Some(match value {
        Expr::Param(position) => format!("${}", position + 1),
        Expr::Item(position) => format!("items.item{position}"),
        Expr::Caller(_) => "ship.user_id()".to_owned(),
        Expr::Apply(Function::Trim, text) => format!("pg_catalog.btrim({})", spelling(text)?),
        Expr::Const(Value::Text(text) | Value::Numeric(text)) => quote_literal(text),
        Expr::Const(plain @ (Value::Bool(_) | Value::Int(_) | Value::BigInt(_) | Value::Uuid(_))) => {
            quote_literal(json::array_text([plain]).trim_matches(['[', '"', ']']))
        }
        _ => return None,
    })
}
