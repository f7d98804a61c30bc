//! Writes `schema.js`: the tables, queries and mutations in the form of `runtime/schema.ts`.

use shiprel::manifest::{FieldOp, Kind, Mutation, Op, Param, Query, SortTerm, Table};
use shiprel::{Expr, Manifest};

use crate::expression::{Names, inputs};
use crate::syntax::{list, literal, member, object, property, string, strings};
use crate::tables::{Labelled, Tables, column};
use crate::{Error, Problem, types};

pub fn module(manifest: &Manifest, tables: &Tables) -> Result<String, Error> {
    let named = |name: &str, code: Result<String, Problem>| match code {
        Ok(code) => Ok(property(name, &code)),
        Err(problem) => Err(problem.within(name)),
    };
    let queries = manifest.queries.iter().map(|each| named(&each.name, query(each, tables)));
    let mutations = manifest.mutations.iter().map(|each| named(&each.name, mutation(each, tables)));
    Ok(format!(
        "import * as sql from \"./runtime/sql.js\";\n\n\
         const tables = {};\n\nexport const queries = {};\n\nexport const mutations = {};\n",
        object(tables.iter().map(|each| property(&each.label, &table(each.table)))),
        object(queries.collect::<Result<Vec<_>, _>>()?),
        object(mutations.collect::<Result<Vec<_>, _>>()?),
    ))
}

fn table(table: &Table) -> String {
    let columns = table.columns.iter().map(|column| property(&column.name, &types::runtime(&column.ty)));
    object([property("columns", &object(columns)), property("key", &strings(&table.key))])
}

fn params(params: &[Param]) -> String {
    let described = params.iter().map(|param| {
        let default = param.default.iter().map(|value| property("default", &literal(value)));
        property(&param.name, &object([property("type", &types::runtime(&param.ty))].into_iter().chain(default)))
    });
    property("params", &object(described))
}

fn query(query: &Query, tables: &Tables) -> Result<String, Problem> {
    let Labelled { label, table } = tables.get(&query.table)?;
    let predicate = Names { params: &query.params, table: Some(table) }.code(&query.predicate)?;
    let call = inputs([&query.predicate]).map_or(String::new(), |pattern| format!(", {pattern}"));
    let by_key = table.key.iter().map(|name| SortTerm { column: name.clone(), descending: false, nulls_first: false });
    let terms = query.order.iter().cloned().chain(by_key).map(|term| sort_term(table, &term));
    Ok(object([
        params(&query.params),
        property("table", &member("tables", label)),
        property("where", &format!("(row{call}) => {predicate}")),
        property("order", &list(terms.collect::<Result<Vec<_>, _>>()?)),
    ]))
}

fn sort_term(table: &Table, term: &SortTerm) -> Result<String, Problem> {
    let mut properties = vec![property("column", &string(&column(table, &term.column)?.name))];
    properties.extend(term.descending.then(|| property("descending", "true")));
    properties.extend(term.nulls_first.then(|| property("nullsFirst", "true")));
    Ok(object(properties))
}

fn mutation(mutation: &Mutation, tables: &Tables) -> Result<String, Problem> {
    let names = Names { params: &mutation.params, table: None };
    let checks = mutation.checks.iter().map(|check| {
        let holds = format!("({}) => {}", inputs([&check.holds]).unwrap_or_default(), names.code(&check.holds)?);
        Ok(object([property("constraint", &string(&check.constraint)), property("holds", &holds)]))
    });
    let mut writer = OpWriter { names, read: Vec::new() };
    let mut ops = Vec::new();
    for op in &mutation.ops {
        let (Op::Insert { table, .. } | Op::Update { table, .. } | Op::Delete { table, .. }) = op;
        // No replica holds a table that does not sync, so there is nothing to predict.
        if let Ok(table) = tables.get(table) {
            ops.push(writer.op(op, table)?);
        }
    }
    let kind = match mutation.kind {
        Kind::Accepted => "accepted",
        Kind::Request => "request",
        Kind::Server => "server",
    };
    Ok(object([
        property("kind", &string(kind)),
        params(&mutation.params),
        property("checks", &list(checks.collect::<Result<Vec<_>, _>>()?)),
        property("ops", &format!("({}) => {}", inputs(writer.read).unwrap_or_default(), list(ops))),
    ]))
}

struct OpWriter<'a> {
    names: Names<'a>,
    /// Every expression written so far.
    read: Vec<&'a Expr>,
}

impl<'a> OpWriter<'a> {
    fn op(&mut self, op: &'a Op, Labelled { label, table }: &Labelled<'a>) -> Result<String, Problem> {
        let mut fields = [("set", Vec::new()), ("add", Vec::new()), ("subtract", Vec::new())];
        let (verb, target) = match op {
            Op::Insert { values, .. } => {
                for column in &table.columns {
                    let given = values.iter().find(|(name, _)| *name == column.name).map(|(_, value)| value);
                    if let Some(value) = given.or(column.default.as_ref()) {
                        fields[0].1.push(property(&column.name, &self.value(value)?));
                    }
                }
                ("insert", Vec::new())
            }
            Op::Update { key, guard, fields: changes, .. } => {
                for (name, change) in changes.iter().filter(|(name, _)| column(table, name).is_ok()) {
                    let (group, value) = match change {
                        FieldOp::Set(value) => (0, value),
                        FieldOp::Inc { by, subtract } => (1 + usize::from(*subtract), by),
                    };
                    fields[group].1.push(property(name, &self.value(value)?));
                }
                ("update", self.target(table, key, guard.as_ref())?)
            }
            Op::Delete { key, guard, .. } => ("delete", self.target(table, key, guard.as_ref())?),
        };
        let head = [property("verb", &string(verb)), property("table", &member("tables", label))];
        let fields = fields.into_iter().filter(|(_, group)| !group.is_empty());
        Ok(object(head.into_iter().chain(target).chain(fields.map(|(name, group)| property(name, &object(group))))))
    }

    fn target(&mut self, table: &'a Table, key: &'a [Expr], guard: Option<&'a Expr>) -> Result<Vec<String>, Problem> {
        let key = key.iter().map(|value| self.value(value)).collect::<Result<Vec<_>, _>>()?;
        let mut properties = vec![property("key", &list(key))];
        match guard.map(|guard| Names { table: Some(table), ..self.names }.code(guard)) {
            // The client cannot judge a guard on a column that it lacks, so it predicts that the guard holds.
            None | Some(Err(Problem::UnknownColumn(_))) => {}
            Some(code) => {
                properties.push(property("guard", &format!("(row) => {}", code?)));
                self.read.extend(guard);
            }
        }
        Ok(properties)
    }

    fn value(&mut self, expr: &'a Expr) -> Result<String, Problem> {
        self.read.push(expr);
        self.names.code(expr)
    }
}
