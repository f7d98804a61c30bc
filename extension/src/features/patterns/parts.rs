//! The tables and functions that a pattern is made of, and whether they are still there.

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use pgrx::spi::quote_literal;
use shiprel::manifest::{Bag, Collab};

use crate::catalog::Catalog;
use crate::catalog::declaration::{Declaration, Purpose};
use crate::catalog::pattern::{Kind, Pattern};
use crate::catalog::table::Table;
use crate::pg::oid::{Id, oids};
use crate::pg::problem::{Outcome, Problem};
use crate::pg::select::{holds, select};

impl Pattern {
    pub fn bag(&self, table: &Table) -> Bag {
        Bag { name: self.name.clone(), table: table.table_name() }
    }

    /// The mutation with which a client inserts a template's copies.
    pub fn rows_mutation(&self) -> String {
        format!("{}_rows", self.name)
    }

    /// The declared functions that it cannot do without.
    pub fn functions(&self, table: &Table) -> Vec<(Purpose, String)> {
        let bag = self.bag(table);
        let queries = Bag::QUERIES.map(|part| (Purpose::Live, bag.part(part)));
        match self.kind {
            Kind::Template => vec![(Purpose::Mutation, self.name.clone())],
            Kind::Collab => Collab::QUERIES.map(|part| (Purpose::Live, bag.part(part))).into(),
            Kind::Properties => {
                queries.into_iter().chain(Bag::MUTATIONS.map(|part| (Purpose::Mutation, bag.part(part)))).collect()
            }
        }
    }

    /// The same, and those that it may lack.
    pub fn made_functions(&self, table: &Table) -> Vec<(Purpose, String)> {
        let rows = (self.kind == Kind::Template).then(|| (Purpose::Mutation, self.rows_mutation()));
        self.functions(table).into_iter().chain(rows).collect()
    }

    /// The statement that undoes it.
    pub fn inverse(&self, table: &Table) -> String {
        let arguments = match self.kind {
            Kind::Template => vec![self.name.as_str()],
            Kind::Properties | Kind::Collab => [table.sql.as_str()].into_iter().chain(self.text_column()).collect(),
        };
        let arguments: Vec<_> = arguments.into_iter().map(quote_literal).collect();
        format!("SELECT ship.drop_{}({})", self.kind.key(), arguments.join(", "))
    }

    /// It knows its parts by name, so this also has DDL on them check it again.
    pub fn check(&self, catalog: &Catalog, table: &Table) -> Outcome<()> {
        let parts = || {
            for (purpose, name) in self.functions(table) {
                let function = catalog.function(Declaration::find(purpose, &name)?.function.0);
                (function.name == name).then_some(()).ok_or_else(|| gone("function", &name))?;
            }
            for name in Bag::TABLES.iter().filter(|_| self.kind == Kind::Properties).map(|it| self.bag(table).part(it))
            {
                catalog.depend_on(table_beside(table, &name).ok_or_else(|| gone("table", &name))?);
            }
            for Id(text_table) in &self.text_tables {
                let exists = holds(select!("SELECT to_json(true) FROM pg_class WHERE oid = $1", *text_table));
                exists.then(|| catalog.depend_on(*text_table)).ok_or_else(|| gone("a table of", &self.name))?;
            }
            self.given.iter().try_for_each(|name| table.attribute(name).map(drop))
        };
        parts().map_err(|cause| self.broken(table, &cause))
    }

    /// The refusal of a change that would take away something that it needs.
    pub fn broken(&self, table: &Table, cause: &Problem) -> Problem {
        let (kind, name) = (self.kind.key(), &self.name);
        let code = PgSqlErrorCode::ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST;
        Problem::new(code, format!("the {kind} \"{name}\" would no longer work"))
            .detail(cause.sentences())
            .hint(format!("Declare it again afterwards, and first run {}.", self.inverse(table)))
    }
}

/// The relation with this name in the schema of `table`.
pub fn table_beside(table: &Table, name: &str) -> Option<Oid> {
    let schema = table.schema.as_str();
    oids(select!("SELECT to_json(oid) FROM pg_class WHERE oid = to_regclass(format('%I.%I', $1, $2))", schema, name))
        .pop()
}

fn gone(noun: &str, name: &str) -> Problem {
    Problem::new(PgSqlErrorCode::ERRCODE_UNDEFINED_OBJECT, format!("{noun} \"{name}\" is gone"))
}
