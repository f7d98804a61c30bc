//! The parts of a policy that only Postgres can evaluate for a row.

use shiprel::Expr;
use shiprel::access::{Deadline, PostgresCheck, Test, Watch};

use super::Compiler;
use crate::catalog::table::Table;
use crate::compile::ast::Node;
use crate::compile::ast::analyzer::expression_sql;
use crate::pg::oid::Id;
use crate::pg::problem::Outcome;
use crate::pg::select::select;

impl Compiler<'_> {
    pub(super) fn postgres_check(&mut self, condition: &Node, table: &Table) -> Outcome<Expr> {
        let (watches, deadlines) = self.watch_check(condition, table)?;
        self.check_nameable(condition)?;
        let test = self.test(condition, table)?;
        if let Some(candidates) = self.candidates(condition, table, &test).filter(|_| deadlines.is_empty()) {
            // Walking it again tells which watch yields the candidates. What the walk reaches was counted already.
            let visits = std::mem::take(&mut self.visits);
            let outer = std::mem::replace(&mut self.listing, candidates.listing.clone());
            let walked = self.watch_check(condition, table);
            (self.visits, self.listing) = (visits, outer);
            return Ok(self.candidate_set(candidates, walked?.0));
        }
        self.postgres_checks.push(PostgresCheck { test, watches, deadlines });
        Ok(Expr::PostgresCheck(self.postgres_checks.len() - 1))
    }

    fn watch_check(&mut self, condition: &Node, table: &Table) -> Outcome<(Vec<Watch>, Vec<Deadline>)> {
        let (mut found, mut watches) = (Vec::new(), Vec::new());
        let deadlines = self.watch_condition(condition, table, &self.caller.clone(), &mut found)?;
        // A check has the watches of all those that it leads to, so repeats would multiply with each level.
        for watch in found {
            if !watches.contains(&watch) {
                watches.push(watch);
            }
        }
        Ok((watches, deadlines))
    }

    /// The condition over a row that is made of parameters.
    fn test(&self, condition: &Node, table: &Table) -> Outcome<Test> {
        let numbers = condition.column_numbers();
        numbers.iter().filter(|number| **number != 0).try_for_each(|number| table.column(*number).map(drop))?;
        let (mut columns, mut fields) = (Vec::new(), Vec::new());
        for column in table.columns.iter().filter(|column| numbers.contains(&column.number) || numbers.contains(&0)) {
            table.column(column.number)?;
            // A stored value need not pass its domain's checks as they are now.
            let domains = self.catalog.domains(column.type_oid.0);
            let Id(base) = domains.last().and_then(|domain| domain.base).unwrap_or(column.type_oid);
            let collation: Vec<String> = select!(
                "SELECT to_json(' COLLATE ' || attcollation::regcollation) FROM pg_attribute
                 WHERE (attrelid, attnum) = ($1, $2) AND attcollation <> 0",
                table.oid.0,
                column.number as i16
            );
            columns.push((column.name.clone(), base.into()));
            fields.push(format!("${}{} AS {}", columns.len(), collation.concat(), column.sql));
        }
        let condition = expression_sql(condition, table.oid.0);
        Ok(Test { columns, sql: format!("SELECT ({condition}) IS TRUE FROM (SELECT {}) ship_row", fields.join(", ")) })
    }
}
