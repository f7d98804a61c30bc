//! The property bags, templates and collaborative columns of a table: whether what they are made of is still there.

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::{self, Oid};
use pgrx::spi::quote_literal;
use serde::Deserialize;
use shiprel::manifest::{Bag, Collab};

use super::catalog::{Catalog, Table};
use super::problem::{Outcome, Problem, unsupported};
use super::select::{Id, holds, oids, select};
use super::signature::{Declaration, Purpose};

/// A row of `ship.patterns`.
#[derive(Deserialize)]
pub struct Pattern {
    pub kind: Kind,
    pub name: String,
    pub relation: Id,
    pub given: Vec<String>,
    pub left_out: Vec<Id>,
    pub sidecars: Vec<Id>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Properties,
    Template,
    Collab,
}

impl Kind {
    /// As `ship.patterns` has it, and as its declaring function is called.
    pub fn key(self) -> &'static str {
        match self {
            Self::Properties => "properties",
            Self::Template => "template",
            Self::Collab => "collab",
        }
    }
}

impl Pattern {
    pub fn new(kind: Kind, name: String, relation: Id) -> Self {
        Self { kind, name, relation, given: Vec::new(), left_out: Vec::new(), sidecars: Vec::new() }
    }

    pub fn of(relation: Oid) -> Vec<Self> {
        select!(
            "SELECT json_build_object('kind', kind, 'name', name, 'relation', relation::oid, 'given', given,
               'left_out', left_out::oid[], 'sidecars', sidecars::oid[])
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

    pub fn of_text(relation: Oid, column: &str) -> Option<Self> {
        Self::of(relation).into_iter().find(|pattern| pattern.text_column() == Some(column))
    }

    pub fn text_column(&self) -> Option<&str> {
        self.given.first().filter(|_| self.kind == Kind::Collab).map(String::as_str)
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
            for Id(sidecar) in &self.sidecars {
                let exists = holds(select!("SELECT to_json(true) FROM pg_class WHERE oid = $1", *sidecar));
                exists.then(|| catalog.depend_on(*sidecar)).ok_or_else(|| gone("a table of", &self.name))?;
            }
            self.given.iter().try_for_each(|name| table.attribute(name).map(drop))?;
            self.text_column().map_or(Ok(()), |column| check_text(table, column))
        };
        parts().map_err(|problem: Problem| {
            let (kind, name) = (self.kind.key(), &self.name);
            let code = PgSqlErrorCode::ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST;
            Problem::new(code, format!("the {kind} \"{name}\" would no longer work"))
                .detail(problem.sentences())
                .hint(format!("Declare it again afterwards, and first run {}.", self.inverse(table)))
        })
    }
}

/// Typing reaches the column later, when nobody could be told of a refusal. So no constraint may read it.
pub fn check_text(table: &Table, column: &str) -> Outcome<()> {
    let attribute = table.attribute(column)?;
    if attribute.type_oid.0 != pg_sys::TEXTOID || attribute.is_generated {
        unsupported!("column \"{column}\" is generated, or is not of type text");
    }
    if table.key.len() != 1 {
        unsupported!("its table's primary key has several columns"; "Use a uuid.");
    }
    let constraints: Vec<String> = select!(
        "SELECT to_json(conname) FROM pg_constraint WHERE conrelid = $1 AND $2 = ANY (conkey) AND contype <> 'n'
         UNION ALL SELECT to_json(indexrelid::regclass::text) FROM pg_index
         WHERE indrelid = $1 AND indisunique AND $2 = ANY (indkey)",
        table.oid.0,
        attribute.number
    );
    if let Some(name) = constraints.first() {
        unsupported!("\"{name}\" could refuse what is typed into column \"{column}\""; "Drop it.");
    }
    Ok(())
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
