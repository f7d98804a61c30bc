//! The property bags and templates of a table: whether what they are made of is still there.

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Oid;
use serde::Deserialize;
use shiprel::manifest::Bag;

use super::catalog::{Catalog, Table};
use super::problem::{Outcome, Problem};
use super::select::{Id, oids, select};
use super::signature::{Declaration, Purpose};

/// A row of `ship.patterns`.
#[derive(Deserialize)]
pub struct Pattern {
    pub kind: Kind,
    pub name: String,
    pub relation: Id,
    pub given: Vec<String>,
    pub left_out: Vec<Id>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Properties,
    Template,
}

impl Kind {
    /// As `ship.patterns` has it, and as its declaring function is called.
    pub fn key(self) -> &'static str {
        if self == Self::Properties { "properties" } else { "template" }
    }
}

impl Pattern {
    pub fn of(relation: Oid) -> Vec<Self> {
        select!(
            "SELECT json_build_object('kind', kind, 'name', name, 'relation', relation::oid, 'given', given,
               'left_out', left_out::oid[])
             FROM ship.patterns WHERE relation = $1 ORDER BY name COLLATE \"C\"",
            relation
        )
    }

    pub fn named(kind: Kind, name: &str) -> Option<Self> {
        let tables = oids(select!(
            "SELECT to_json(relation::oid) FROM ship.patterns WHERE (kind, name) = ($1, $2)",
            kind.key(),
            name
        ));
        Self::of(*tables.first()?).into_iter().find(|pattern| pattern.kind == kind && pattern.name == name)
    }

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
            Kind::Properties => {
                queries.into_iter().chain(Bag::MUTATIONS.map(|part| (Purpose::Mutation, bag.part(part)))).collect()
            }
        }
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
            self.given.iter().try_for_each(|name| table.attribute(name).map(drop))
        };
        parts().map_err(|problem: Problem| {
            let (kind, name) = (self.kind.key(), &self.name);
            let code = PgSqlErrorCode::ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST;
            Problem::new(code, format!("the {kind} \"{name}\" would no longer work"))
                .detail(problem.sentences())
                .hint(format!("Undo the declaration first with ship.drop_{kind}, then run ship.{kind} again."))
        })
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
