//! A query whose strategy is `aggregate`, in the form of `runtime/features/totals/scope.ts`.

use std::collections::BTreeSet;

use shiprel::Expr;
use shiprel::manifest::{Aggregate, Column, Conversion, Field, Fold, Table, Total};
use shiprel::value::Type;

use super::collation::{is_text, orders_text};
use super::writer::{Reruns, Writer, definition_property, result_table, same_names};
use crate::Problem;
use crate::signature::params;
use crate::syntax::{call, flag, list, literal, object, property, string};
use crate::tables::column;

pub fn definition(writer: &Writer, query: &Aggregate) -> Result<String, Problem> {
    let source = writer.tables.get(&query.table)?.table;
    let fields = || query.totals.iter().map(|(field, _)| field);
    let groups = query.totals.iter().filter_map(|(field, total)| match total {
        Total::Group(column) => Some((&field.name, column)),
        Total::Of { .. } => None,
    });
    let groups: Vec<_> = groups.collect();
    let as_column =
        |field: &Field| Column { name: field.name.clone(), ty: field.ty.clone(), ..source.columns[0].clone() };
    let key = groups.iter().map(|(name, _)| (*name).clone()).collect();
    let totals = Table { columns: fields().map(as_column).collect(), key, ..source.clone() };
    let mut properties = vec![
        params(&query.params),
        result_table(fields(), &totals.key),
        property("where", &writer.test(&totals, &query.having)?),
        writer.order(&totals, &query.order)?,
    ];
    properties.extend(flag("one", query.is_one));
    properties.extend(definition_property(Some(query.definition())));

    let mut predictable: Vec<_> = query.totals.iter().filter_map(|total| Predictable::new(total, source)).collect();
    // A total comes after those that it is worked out from.
    predictable.sort_by_key(|total| (total.fold != Fold::Count, total.fold != Fold::Sum));
    let size = predictable.iter().find(|it| it.fold == Fold::Count && it.column.is_none() && *it.filter == Expr::TRUE);
    let written = predictable.iter().filter_map(|total| total.write(writer, source, &predictable).transpose());
    let written = written.collect::<Result<Vec<_>, _>>()?;
    let is_local = groups.len() + written.len() == query.totals.len();
    if is_local {
        properties.push(writer.conditions(&query.table, &query.predicate, &query.related)?);
    }
    let mut reads = BTreeSet::from_iter(query.predicate.columns());
    reads.extend(query.related.iter().map(|term| &*term.on.0).chain(groups.iter().map(|(_, column)| &***column)));
    reads.extend(predictable.iter().flat_map(|total| total.filter.columns().into_iter().chain(total.column)));

    let mut counted = writer.selection(&query.table, &query.predicate, &query.related)?;
    counted.extend((!query.related.is_empty()).then(|| writer.uses("Relations", "related/relations").into()));
    counted.extend([
        property("reads", &list(reads.into_iter().map(string))),
        property("groups", &list(groups.iter().map(|(name, column)| list([string(name), string(column)])))),
        property("totals", &list(written)),
        property("size", &string(&size.ok_or(Problem::ServerOnly)?.field.name)),
    ]);
    counted.extend(flag("having", query.having != Expr::TRUE));

    let code = call(writer.uses("aggregated", "totals/scope"), [object(properties), object(counted)]);
    let code = writer.sorted(if is_local { writer.local(code) } else { code }, &totals, &query.order);
    let reruns = if is_collated(writer, query) { Reruns::Maybe } else { Reruns::Never };
    Ok(writer.projected(code, &same_names(fields().take(query.shown)), query.is_scalar, reruns))
}

fn is_collated(writer: &Writer, query: &Aggregate) -> bool {
    let compares = |predicate| orders_text(writer.tables, &query.table, predicate, &query.related, &[]);
    let is_ordered =
        |name: &str| query.order.iter().any(|it| it.column == name) || query.having.columns().contains(&name);
    compares(&query.predicate)
        || query.totals.iter().any(|(field, total)| match total {
            Total::Group(_) => is_text(&field.ty) && is_ordered(&field.name),
            Total::Of { filter, .. } => is_text(&field.ty) || compares(filter),
        })
}

/// A total whose conversions the client can follow.
struct Predictable<'a> {
    field: &'a Field,
    fold: Fold,
    column: Option<&'a str>,
    filter: &'a Expr,
    conversions: &'a [Conversion],
}

impl<'a> Predictable<'a> {
    fn new((field, total): &'a (Field, Total), source: &Table) -> Option<Self> {
        let Total::Of { function, column: name, filter, conversions } = total else { return None };
        let is_whole = |name: &str| {
            column(source, name).is_ok_and(|it| matches!(it.ty, Type::SmallInt | Type::Int | Type::BigInt))
        };
        let follows = |conversion: &Conversion| match conversion {
            Conversion::Coalesce(_) => true,
            Conversion::Cast(_) => {
                *function == Fold::Count || (*function == Fold::Sum && name.as_deref().is_some_and(is_whole))
            }
            Conversion::Round(_) => *function == Fold::Avg,
        };
        let total = Self { field, fold: *function, column: name.as_deref(), filter, conversions };
        conversions.iter().all(follows).then_some(total)
    }

    /// There is nothing for an average that lacks its sum or its count.
    fn write(&self, writer: &Writer, source: &Table, all: &[Self]) -> Result<Option<String>, Problem> {
        let is_never_null = |name| column(source, name).is_ok_and(|it| !it.nullable);
        let over_same_values = |fold| {
            let counts_rows = |other: &Self| other.column.is_none() && self.column.is_some_and(is_never_null);
            all.iter()
                .find(|it| it.fold == fold && it.filter == self.filter && (it.column == self.column || counts_rows(it)))
        };
        let count = over_same_values(Fold::Count).filter(|_| self.fold != Fold::Count);
        let is_exact = |sum: &&Self| !sum.conversions.iter().any(|it| matches!(it, Conversion::Cast(_)));
        let sum = over_same_values(Fold::Sum).filter(|_| self.fold == Fold::Avg).filter(is_exact);
        let fold = match self.fold {
            Fold::Avg if count.is_none() || sum.is_none() || self.field.ty == Type::Interval => return Ok(None),
            Fold::Count => "count",
            Fold::Sum => "sum",
            Fold::Avg => "avg",
            Fold::Min => "min",
            Fold::Max => "max",
        };
        let mut properties = vec![property("name", &string(&self.field.name)), property("fold", &string(fold))];
        properties.extend(self.column.map(|name| property("column", &string(name))));
        if *self.filter != Expr::TRUE {
            properties.push(property("filter", &writer.test(source, self.filter)?));
        }
        for (name, other) in [("count", count), ("sum", sum)] {
            properties.extend(other.map(|other| property(name, &string(&other.field.name))));
        }
        properties.extend(self.conversions.iter().filter_map(|conversion| match conversion {
            Conversion::Coalesce(value) => Some(property("empty", &literal(value))),
            Conversion::Round(scale) => Some(property("scale", &scale.to_string())),
            Conversion::Cast(_) => None,
        }));
        Ok(Some(object(properties)))
    }
}
