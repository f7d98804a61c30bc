//! The synced tables, under the labels that generated code knows them by.

use std::collections::{BTreeMap, HashMap, HashSet};

use shiprel::Manifest;
use shiprel::manifest::{Column, Patch, Table, TableName};

use crate::Problem;

pub struct Tables<'a>(BTreeMap<&'a TableName, Labelled<'a>>);

pub struct Labelled<'a> {
    /// The table's name, with its schema if another synced table has that name too.
    pub label: String,
    pub table: &'a Table,
}

impl<'a> Tables<'a> {
    pub fn new(manifest: &'a Manifest) -> Self {
        let mut uses = HashMap::<&str, usize>::new();
        for table in &manifest.tables {
            *uses.entry(&table.name.name).or_default() += 1;
        }
        let mut taken = HashSet::new();
        let labelled = manifest.tables.iter().map(|table| {
            let TableName { schema, name } = &table.name;
            let mut label = if uses[name.as_str()] == 1 { name.clone() } else { format!("{schema}.{name}") };
            // A name may itself hold a dot.
            while !taken.insert(label.clone()) {
                label.push('_');
            }
            (&table.name, Labelled { label, table })
        });
        Self(labelled.collect())
    }

    pub fn get(&self, name: &TableName) -> Result<&Labelled<'a>, Problem> {
        self.0.get(name).ok_or_else(|| Problem::UnknownTable(format!("{}.{}", name.schema, name.name)))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Labelled<'a>> {
        self.0.values()
    }

    /// The tables that have `writable` columns.
    pub fn patches(&self) -> impl Iterator<Item = (&Labelled<'a>, &'a Patch)> {
        self.iter().filter_map(|labelled| Some((labelled, labelled.table.patch.as_ref()?)))
    }
}

pub fn column<'a>(table: &'a Table, name: &str) -> Result<&'a Column, Problem> {
    table.columns.iter().find(|column| column.name == name).ok_or_else(|| Problem::UnknownColumn(name.into()))
}
