//! The `ON CONFLICT` clause of an insert.

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::{Oid, OnConflictAction};
use shiprel::Expr;
use shiprel::manifest::Conflict;

use super::ops::{Writer, all_of};
use crate::compile::ast::{Arbiter, Node, OnConflict, Var};
use crate::compile::expr::scalar::{Binding, Name};
use crate::pg::oid::Id;
use crate::pg::problem::{Outcome, Problem, unsupported};
use crate::pg::select::select;

impl Writer<'_> {
    /// What an insert of `values` does if its key is taken.
    pub fn conflict(&self, clause: &OnConflict, values: &[(String, Expr)]) -> Outcome<Conflict> {
        self.check_arbiter(clause)?;
        if clause.action() == OnConflictAction::ONCONFLICT_NOTHING {
            return Ok(Conflict::DoNothing);
        }
        let excluded = self.table.columns.iter().filter_map(|column| {
            let given = values.iter().find(|(name, _)| *name == column.name).map(|(_, value)| value.clone());
            let value = given.or_else(|| self.catalog.column(column).default)?;
            let name =
                Name::Variable { place: clause.excluded_place(), number: column.number, type_oid: column.type_oid.0 };
            Some(Binding { name, value })
        });
        let writer = Writer { bound: &excluded.collect::<Vec<_>>(), ..*self };
        let conditions = clause.condition().map(Node::conjuncts).unwrap_or_default();
        let guard = all_of(writer.conditions(conditions)?);
        Ok(Conflict::DoUpdate { guard, fields: writer.fields(clause.assignments())? })
    }

    /// The client holds rows by their key, so it can foresee no other conflict.
    fn check_arbiter(&self, clause: &OnConflict) -> Outcome<()> {
        let name = &self.table.name;
        let keys: Vec<(Id, bool)> = select!(
            "SELECT json_build_array(oid, condeferrable) FROM pg_constraint WHERE conrelid = $1 AND contype = 'p'",
            self.table.oid.0
        );
        let elements = clause.arbiters();
        let is_key = match clause.constraint() {
            Oid::INVALID if elements.is_empty() => true,
            Oid::INVALID => {
                let numbers: Vec<_> =
                    elements.iter().map(|element| element.value().get().map_or(-1, Var::number)).collect();
                let names = self.table.names(&numbers);
                let is_plain =
                    |element: &&Arbiter| [element.collation(), element.operator_class()] == [Oid::INVALID; 2];
                numbers.iter().all(|number| *number > 0)
                    && elements.iter().all(is_plain)
                    && names.len() == self.table.key.len()
                    && names.iter().all(|name| self.table.key.contains(name))
            }
            constraint => keys.iter().any(|(key, _)| key.0 == constraint),
        };
        if !is_key {
            unsupported!("its ON CONFLICT is not on the primary key of table \"{name}\"");
        }
        if keys.iter().any(|(_, is_deferrable)| *is_deferrable) {
            let message = format!("ON CONFLICT does not support the deferrable primary key of table \"{name}\"");
            return Err(Problem::new(PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message));
        }
        Ok(())
    }
}
