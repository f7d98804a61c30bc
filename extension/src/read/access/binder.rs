//! Binds selectors for one caller and one set of arguments, and collects all that a grant needs to say of them.

use std::sync::Arc;

use shiprel::access::{Deadline, Delivery, Dependency, Grant, Readable, Scope, replace_uses, timeless};
use shiprel::expr::{Filter, SetId};
use shiprel::log::fact::RelationId;
use shiprel::protocol::rpc::Identity;
use shiprel::view::{Relation, Selection};
use shiprel::{Expr, Value};

use super::binding::{Binding, Inputs};
use super::dependencies;
use super::dirty_keys::DirtyPart;
use super::expiry::Expiry;
use super::selector::PreparedSelector;
use super::sets::{Lister, MAX_LISTED};
use crate::catalog::shape::Shape;
use crate::compile::access::descent::Lineage;
use crate::compile::access::selector::Link;
use crate::pg::statement::Argument;
use crate::request::arguments::Signature;

const LEAST_SLACK: usize = 256;

/// Whom one resync is for.
pub struct Caller<'a> {
    pub identity: &'a Identity,
    pub lister: Lister,
    /// For a guest: whether the link has given a query a row, or a parent to look under.
    pub is_link_matched: bool,
}

impl Caller<'_> {
    /// Asks `is_matched` only if that is still open.
    pub fn match_link(&mut self, is_matched: impl FnOnce() -> bool) {
        self.is_link_matched = self.is_link_matched || (self.identity.is_guest() && is_matched());
    }
}

pub struct Binder<'a, 'b> {
    pub caller: &'a mut Caller<'b>,
    pub datums: &'a [Argument],
    pub arguments: Vec<Value>,
    pub collected: Collected,
}

/// What the selectors so far have added to the grant.
#[derive(Clone, Default)]
pub struct Collected {
    pub dependencies: Vec<Dependency>,
    expiry: Expiry,
    reads_claims: bool,
    /// The table of the latest selector, and the rows that it may have at any time.
    latest: Option<(RelationId, Filter)>,
}

impl<'a, 'b> Binder<'a, 'b> {
    pub fn new(caller: &'a mut Caller<'b>, signature: &Signature, datums: &'a [Argument]) -> Self {
        Self { caller, datums, arguments: signature.values(datums), collected: Collected::default() }
    }

    /// For a query's own rows.
    pub fn selection(&mut self, selector: &PreparedSelector) -> Selection {
        let selection = self.linked_selection(selector);
        self.caller.match_link(|| selection.filter != Filter::NONE && selector.has_rows(self.datums, 1));
        selection
    }

    /// For rows that count only under those of another selection.
    pub fn linked_selection(&mut self, selector: &PreparedSelector) -> Selection {
        self.select(selector, Filter::and).1
    }

    /// The predicate and the caller's access apart. The selector has no related rows.
    pub fn readable(&mut self, selector: &PreparedSelector) -> Readable {
        let (wanted, rows) = self.select(selector, |_, access| access.clone());
        let is_open = wanted != Filter::NONE && rows.filter != Filter::NONE;
        self.caller.match_link(|| is_open && selector.has_rows(self.datums, 1));
        Readable { wanted, rows }
    }

    /// A condition that names no set. If it reads the clock, it is on the rows of the latest selection.
    pub fn bind(&mut self, expr: &Expr, shape: &Shape) -> Filter {
        let filter = Inputs::of(&self.arguments).bind(expr, shape);
        if expr.reads_clock() {
            let (relation, guard) = self.collected.latest.clone().expect("a selection comes first");
            self.watch_predicate((expr, &filter), (relation, shape), &guard);
        }
        filter
    }

    pub fn binding<'c>(&mut self, selector: &'c PreparedSelector, part: Option<&'c DirtyPart>) -> Binding<'c> {
        Binding::new(selector, (self.datums, &self.arguments), part, &mut self.caller.lister)
    }

    /// The predicate of a selector, and `rule` for the rows that meet that. `most` is as for [`Binding::read`].
    pub fn filters(
        &mut self,
        mut binding: Binding,
        rule: &Expr,
        most: usize,
        lineage: Option<&Lineage>,
    ) -> (Filter, Filter) {
        binding.read(rule, most, &mut self.caller.lister);
        let (selector, plan) = (binding.selector, &binding.selector.plan);
        let finds_none = binding.keyed.as_ref().is_some_and(|keyed| keyed.finds_none);
        let wanted = if finds_none { Filter::NONE } else { binding.wanted.clone() };
        let access = Filter::bind(rule, &mut |input| match *input {
            Expr::PostgresCheck(check) => {
                selector.postgres_checks[check].decided(&plan.topic(check), &wanted).unwrap_or_else(|| input.clone())
            }
            _ => binding.fill_rule(input),
        });
        self.collect(&binding, lineage.filter(|_| !access.postgres_checks() || !wanted.and(&access).postgres_checks()));
        self.collected.reads_claims |= plan.access.reads_claims;

        // Only a view compares its own rows with the clock, and a scope's lists can be long.
        let both = Expr::And(vec![plan.predicate.clone(), rule.clone()]);
        let guard =
            if lineage.is_some() { Filter::NONE } else { binding.bind_guard(&timeless(&both), &plan.shape).loosened() };
        let table = (plan.relation, &plan.shape);
        self.watch_predicate((&plan.predicate, &binding.wanted), table, &guard);
        plan.deadlines.iter().chain(&plan.access.deadlines).for_each(|deadline| self.watch(deadline, table, &guard));
        self.collected.latest = Some((plan.relation, guard));
        (wanted, access)
    }

    pub fn grant(self, scope: Scope, delivery: Delivery) -> Grant {
        let Collected { dependencies: all, expiry, reads_claims, .. } = self.collected;
        // No commit tells since when the clock has given the user this access.
        let reads_claims = reads_claims || expiry.reads_clock();
        let (expires, timed) = expiry.finish();
        let mut dependencies: Vec<Arc<Dependency>> = Vec::new();
        for dependency in all.into_iter().chain(timed).map(Arc::new) {
            dependencies.extend((!dependencies.contains(&dependency)).then_some(dependency));
        }
        // The larger a grant is, the more partial resyncs it takes for a whole one to be worth its cost.
        let size = scope.filter.size() + dependencies.iter().map(|dependency| dependency.guard.size()).sum::<usize>();
        Grant {
            scope: Arc::new(scope),
            dependencies,
            slack: LEAST_SLACK + size / 4,
            answers: Vec::new(),
            room: None,
            reads_claims,
            expires,
            delivery,
        }
    }

    /// The predicate, and a selection whose filter `combine` makes of that and of the caller's access.
    fn select(&mut self, selector: &PreparedSelector, combine: fn(&Filter, &Filter) -> Filter) -> (Filter, Selection) {
        selector.lock();
        let (plan, binding) = (&selector.plan, self.binding(selector, None));
        let (rule, sets) = self.without_large_sets(&binding, &plan.access.rule, selector.related.len());
        let (wanted, access) = self.filters(binding, &rule, MAX_LISTED, None);
        let (filter, latest) = (combine(&wanted, &access), self.collected.latest.take());

        let mut checked = Vec::new();
        filter.expr().visit(&mut |part| {
            checked.extend(if let Expr::PostgresCheck(check) = part { plan.topic(*check) } else { Vec::new() });
        });
        let (filter, related) = with_relations(&filter, |position| match selector.related.get(position) {
            Some(&(Link { ours, theirs, is_negated }, ref rows)) => {
                Relation { ours, theirs, is_negated, rows: self.linked_selection(rows) }
            }
            None => self.relation(selector, sets[position - selector.related.len()]),
        });
        self.collected.latest = latest;
        (wanted, Selection { shape: plan.shape.id, filter, related, checked })
    }

    /// `rule`, with an `Expr::Related` for each test of an open column against a set that is too large to list. Those
    /// are numbered from `first`, and each has its cell and its set in the list.
    fn without_large_sets(&mut self, binding: &Binding, rule: &Expr, first: usize) -> (Expr, Vec<(usize, SetId)>) {
        let mut large = Vec::new();
        let rest = replace_uses(rule, &mut |set, column| {
            let is_listed =
                binding.pins(column).is_some() || self.caller.lister.fits(&binding.selector.sets, set, MAX_LISTED);
            large.extend((!is_listed).then(|| (binding.shape().cell(column), set)));
            (!is_listed).then(|| Expr::Related(first + large.len() - 1))
        });
        self.caller.match_link(|| !large.is_empty());
        (rest, large)
    }

    /// That the value in the cell `ours` is a member of one of the selector's sets. The view follows the set's own
    /// table, which therefore is no dependency.
    fn relation(&mut self, selector: &PreparedSelector, (ours, set): (usize, SetId)) -> Relation {
        let set = &selector.plan.access.sets[set];
        let definition = set.definition.as_ref().expect("any other set is listed");
        let (own, others): (Vec<_>, _) = set.watches.iter().partition(|watch| watch.yields.is_some());
        let mut binding = Binding::of_all(selector, definition.relation, others);
        let (rule, sets) = self.without_large_sets(&binding, &definition.condition, 0);
        binding.read(&rule, MAX_LISTED, &mut self.caller.lister);
        self.collect(&binding, None);

        let shape = binding.shape();
        for deadline in own.iter().flat_map(|watch| &watch.deadlines) {
            self.watch(deadline, (definition.relation, shape), &binding.bind_guard(&timeless(&rule), shape).loosened());
        }
        let filter = Filter::bind(&rule, &mut |input| binding.fill_rule(input));
        let (filter, related) = with_relations(&filter, |position| self.relation(selector, sets[position]));
        let checked = definition.checked.iter().map(|name| shape.cell(name)).collect();
        let rows = Selection { shape: shape.id, filter, related, checked };
        Relation { ours, theirs: shape.cell(&definition.column), is_negated: false, rows }
    }

    fn collect(&mut self, binding: &Binding, lineage: Option<&Lineage>) {
        let Collected { dependencies, expiry, .. } = &mut self.collected;
        dependencies.extend(dependencies::of(binding, lineage, expiry));
        self.caller.match_link(|| binding.inputs.has_members(&binding.selector.plan.access.sets));
    }

    /// Leaves out the columns that the arguments have taken out of the filter, as of an optional filter that is off.
    fn watch_predicate(&mut self, (expr, filter): (&Expr, &Filter), table: (RelationId, &Shape), guard: &Filter) {
        let is_read = |column: &str| filter.expr().contains(|part| *part == Expr::Cell(table.1.cell(column)));
        for deadline in Deadline::all_in(expr).iter().filter(|deadline| deadline.column().is_none_or(is_read)) {
            self.watch(deadline, table, guard);
        }
    }

    fn watch(&mut self, deadline: &Deadline, table: (RelationId, &Shape), guard: &Filter) {
        let operand = match deadline.operand {
            Expr::Param(position) => Expr::Const(self.arguments[position].clone()),
            _ => deadline.operand.clone(),
        };
        self.collected.expiry.watch(&Deadline { operand, clock: deadline.clock }, table, guard);
    }
}

/// Makes a relation for each `Expr::Related` that binding has left in the filter, and numbers them anew.
fn with_relations(filter: &Filter, mut make: impl FnMut(usize) -> Relation) -> (Filter, Vec<Relation>) {
    let mut related = Vec::new();
    let filter = Filter::bind(filter.expr(), &mut |term| {
        let Expr::Related(position) = term else { return term.clone() };
        related.push(make(*position));
        Expr::Related(related.len() - 1)
    });
    (filter, related)
}
