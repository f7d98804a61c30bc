//! Included rows as one more scope: those whose key is in a set, which the rows before them make.

use pgrx::pg_sys::Oid;
use shiprel::Expr;
use shiprel::access::{Access, Set, Watch};
use shiprel::fact::RelationId;

use super::rule::any_of;
use super::{Compiler, check_bound};
use crate::compile::catalog::Catalog;
use crate::compile::live::{Live, Source};
use crate::compile::problem::Outcome;

/// The rows of one step of a query's includes, or else its own, and what `role` may read of them.
pub fn source(catalog: &Catalog, live: &Live, step: Option<usize>, role: Oid) -> Outcome<(Source, Access)> {
    let mut compiler = Compiler::new(catalog, &live.own.table, role);
    let source = compiler.source(live, step)?;
    let rule = compiler.rule(&source.table)?;
    let by_key = compiler.by_key(&source.table, &rule);
    let access = compiler.finish(&source.table)?;
    Ok((source, Access { by_key, ..access }))
}

impl Compiler<'_> {
    fn source(&mut self, live: &Live, step: Option<usize>) -> Outcome<Source> {
        let Some(step) = step else { return Ok(live.own.clone()) };
        let (include, mut source) = (&live.query.includes[step], live.included[step].clone());
        let earlier = self.source(live, include.parent)?;
        check_bound(&earlier.table, self.caller.user)?;

        let (mut watches, mut numbers) = (Vec::new(), Vec::new());
        let rule = self.rule(&earlier.table)?;
        let guard = Expr::And(vec![
            earlier.predicate.clone(),
            self.as_guard(&rule, &earlier.table, &mut numbers, &mut watches),
        ]);
        let mut columns = earlier.table.names(&numbers);
        columns.extend(
            guard.columns().into_iter().map(str::to_owned).chain(include.on.iter().map(|(ours, _)| ours.clone())),
        );
        watches.push(Watch { relation: RelationId(earlier.table.oid.0.into()), columns, guard, yields: None });

        // A key of several columns has a set for each. That can admit a row that no key names, but
        // only one that the caller may read, and the client ties rows by the whole key.
        let mut terms = vec![source.predicate];
        for (ours, theirs) in &include.on {
            let sql = earlier.select(&[earlier.table.named(ours)]);
            source.conditions.push(format!("ship_row.{} = ANY (ARRAY({sql}))", source.table.named(theirs).sql));
            let set = self.add_set(Set { sql, reads_arguments: true, watches: watches.clone(), ..Set::default() });
            terms.push(any_of(Expr::Column(theirs.clone()), Expr::Set(set)));
        }
        Ok(Source { predicate: Expr::And(terms), ..source })
    }
}
