//! The parts that the definitions of every strategy have.

use std::cell::RefCell;
use std::collections::BTreeSet;

use shiprel::expr::Comparison;
use shiprel::manifest::{Field, Include, Param, Related, SortTerm, Table, TableName};
use shiprel::value::Type;
use shiprel::{Expr, Manifest};

use super::limits;
use crate::conditions::{self, conjuncts};
use crate::expression::{Names, inputs};
use crate::signature::params;
use crate::syntax::{call, flag, import, list, member, object, property, string, strings};
use crate::tables::{Labelled, Tables, column};
use crate::{Problem, types};

/// Writes the parts of one query.
pub struct Writer<'a> {
    pub manifest: &'a Manifest,
    pub tables: &'a Tables<'a>,
    pub params: &'a [Param],
    pub imports: &'a RefCell<BTreeSet<String>>,
}

/// When the server sends a query's rows as the results of reruns.
#[derive(Clone, Copy, PartialEq)]
pub enum Reruns {
    Never,
    /// In a database that does not sort text by code point.
    Maybe,
    /// The same, but only its order rests on that. So the client can still select its rows.
    MaybeSorted,
    /// That, and the database that the client is generated from is such a one.
    Sorted,
    Always,
}

impl Writer<'_> {
    /// Imports `name` from a module of the runtime's features.
    pub fn uses(&self, name: &'static str, module: &str) -> &'static str {
        self.imports.borrow_mut().insert(import(name, &format!("features/{module}")));
        name
    }

    /// The function that tells whether a row of `table` meets `predicate`.
    pub fn test(&self, table: &Table, predicate: &Expr) -> Result<String, Problem> {
        let code = Names::of(self.params).over(table).code(predicate)?;
        Ok(format!("(row{}) => {code}", inputs([predicate]).map_or(String::new(), |pattern| format!(", {pattern}"))))
    }

    /// The properties of a `RelatedSelection`.
    pub fn selection(&self, table: &TableName, predicate: &Expr, related: &[Related]) -> Result<Vec<String>, Problem> {
        let Labelled { label, table } = self.tables.get(table)?;
        let mut properties =
            vec![property("table", &member("tables", label)), property("where", &self.test(table, predicate)?)];
        if !related.is_empty() {
            let terms = related.iter().map(|term| self.term(term)).collect::<Result<Vec<_>, _>>()?;
            properties.push(property("terms", &list(terms)));
        }
        Ok(properties)
    }

    pub fn conditions(&self, table: &TableName, predicate: &Expr, related: &[Related]) -> Result<String, Problem> {
        let names = Names::of(self.params).over(self.tables.get(table)?.table);
        Ok(property("conditions", &conditions::code(names, predicate, related)?))
    }

    /// For a query that has `conditions`.
    pub fn local(&self, code: String) -> String {
        call(self.uses("local", "local/view"), [code])
    }

    pub fn limited(&self, code: String, limit: Option<&Expr>) -> String {
        if limit.is_some() { call(self.uses("limited", "windows/local"), [code]) } else { code }
    }

    /// Sorts by `order`, and then by the key.
    pub fn order(&self, table: &Table, order: &[SortTerm]) -> Result<String, Problem> {
        let ascending = |name: &String| SortTerm { column: name.clone(), descending: false, nulls_first: false };
        let terms = order.iter().cloned().chain(table.key.iter().map(ascending)).map(|term| {
            let name = property("column", &string(&column(table, &term.column)?.name));
            let flags = [flag("descending", term.descending), flag("nullsFirst", term.nulls_first)];
            Ok(object([name].into_iter().chain(flags.into_iter().flatten())))
        });
        Ok(property("order", &list(terms.collect::<Result<Vec<_>, _>>()?)))
    }

    pub fn includes(&self, table: &TableName, steps: &[Include], reruns: Reruns) -> Result<Option<String>, Problem> {
        if steps.is_empty() {
            return Ok(None);
        }
        let parent = |step: &Include| self.tables.get(step.parent.map_or(table, |at| &steps[at].table));
        let steps = steps.iter().map(|step| self.step(parent(step)?.table, step, reruns));
        let steps = steps.collect::<Result<Vec<_>, _>>()?;
        let arguments = [member("tables", &self.tables.get(table)?.label), list(steps)];
        Ok(Some(property("includes", &call(self.uses("includes", "includes"), arguments))))
    }

    pub fn related(&self, code: String, related: &[Related]) -> String {
        if related.is_empty() { code } else { call(self.uses("related", "related/scope"), [code]) }
    }

    /// For rows of `table` that sort by `order`, and then by the key.
    pub fn sorted(&self, code: String, table: &Table, order: &[SortTerm]) -> String {
        let is_enum = |name: &String| column(table, name).is_ok_and(|it| matches!(it.ty, Type::Enum { .. }));
        let has_enum = order.iter().map(|term| &term.column).chain(&table.key).any(is_enum);
        if has_enum { call(self.uses("sortedByEnum", "enum-order"), [code]) } else { code }
    }

    /// `paged` are the positions of the parameters that only limits read.
    pub fn windowed(&self, code: String, paged: &BTreeSet<usize>) -> String {
        let names = paged.iter().filter_map(|&at| self.params.get(at)).map(|param| string(&param.name));
        call(self.uses("windowed", "windows/view"), [code, list(names)])
    }

    pub fn rerun(&self, code: String, reruns: Reruns, options: impl IntoIterator<Item = String>) -> String {
        let flags = [
            flag("always", reruns == Reruns::Always),
            flag("sorted", matches!(reruns, Reruns::MaybeSorted | Reruns::Sorted)),
            flag("collated", reruns == Reruns::Sorted),
        ];
        let options = flags.into_iter().flatten().chain(options);
        if reruns == Reruns::Never { code } else { call(self.uses("rerun", "refresh"), [code, object(options)]) }
    }

    /// For a result that is not a table's rows. Each of `fields` is a name, and the column that it shows.
    pub fn projected(&self, code: String, fields: &[(String, String)], is_scalar: bool, reruns: Reruns) -> String {
        let fields = list(fields.iter().map(|(name, column)| list([string(name), string(column)])));
        let code = self.rerun(code, reruns, [property("fields", &fields)]);
        call(self.uses("projected", "projections"), [code, fields].into_iter().chain(is_scalar.then(|| "true".into())))
    }

    fn step(&self, parent: &Table, step: &Include, reruns: Reruns) -> Result<String, Problem> {
        let mut query = vec![params(self.params)];
        query.extend(self.selection(&step.table, &step.predicate, &step.related)?);
        let table = self.tables.get(&step.table)?.table;
        query.push(self.order(table, &step.order)?);
        query.extend(definition_property(step.definition(self.params)));
        query.extend(limits::property(step.limit.as_ref(), self.params)?);
        let query = if reruns == Reruns::Always {
            object(query)
        } else {
            query.push(self.conditions(&step.table, &step.predicate, &step.related)?);
            self.limited(object(query), step.limit.as_ref())
        };
        let query = self.sorted(self.related(query, &step.related), table, &step.order);
        let query = self.rerun(query, reruns, flag("step", true));

        let mut properties = vec![property("path", &string(&step.path)), property("name", &string(&step.name))];
        properties.extend(step.parent.map(|parent| property("parent", &parent.to_string())));
        let pairs =
            |on: &[_]| list(on.iter().map(|(earlier, here): &(String, String)| list([string(earlier), string(here)])));
        properties.push(property("on", &pairs(&step.on)));
        // The foreign key fixes its other columns, once a row has its parent's key.
        let (by_key, others): (Vec<_>, Vec<_>) = step.on.iter().cloned().partition(|(it, _)| parent.key.contains(it));
        let is_fixed = |(_, here): &(String, String)| column(table, here).is_ok_and(|it| !it.nullable);
        if step.is_many && by_key.len() == parent.key.len() && !others.is_empty() && others.iter().all(is_fixed) {
            properties.push(property("byKey", &pairs(&by_key)));
        }
        properties.extend(flag("many", step.is_many));
        properties.push(property("query", &query));
        Ok(object(properties))
    }

    fn term(&self, term: &Related) -> Result<String, Problem> {
        let table = self.tables.get(&term.table)?.table;
        let mut properties = vec![property("on", &list([string(&term.on.0), string(&term.on.1)]))];
        properties.extend(flag("negated", term.is_negated));
        properties.extend(self.selection(&term.table, &term.predicate, &term.related)?);
        // With the column that it is linked by, these name one row.
        let pins = table.key.iter().filter(|name| **name != term.on.1).map(|name| pin(&term.predicate, name).cloned());
        if let Some(pins) = pins.collect::<Option<Vec<_>>>() {
            properties.push(property("only", &self.test(table, &Expr::And(pins))?));
        }
        properties.push(self.conditions(&term.table, &term.predicate, &term.related)?);
        Ok(object(properties))
    }
}

pub fn definition_property(hash: Option<String>) -> Option<String> {
    hash.map(|hash| property("definition", &string(&hash)))
}

/// The table that only one query has: that of its result.
pub fn result_table<'a>(fields: impl Iterator<Item = &'a Field>, key: &[String]) -> String {
    let columns = fields.map(|field| property(&field.name, &types::runtime(&field.ty)));
    property("table", &object([property("columns", &object(columns)), property("key", &strings(key))]))
}

/// Fields that show the columns of their own names.
pub fn same_names<'a>(fields: impl Iterator<Item = &'a Field>) -> Vec<(String, String)> {
    fields.map(|field| (field.name.clone(), field.name.clone())).collect()
}

/// The term of `predicate` that leaves a column one value.
fn pin<'a>(predicate: &'a Expr, name: &str) -> Option<&'a Expr> {
    let pins = |one: &Expr, other: &Expr| matches!(one, Expr::Column(it) if it == name) && other.columns().is_empty();
    let is_pin = |term: &&Expr| matches!(term, Expr::Compare(a, Comparison::Eq, b) if pins(a, b) || pins(b, a));
    conjuncts(predicate).into_iter().find(is_pin)
}
