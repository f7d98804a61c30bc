//! What is sure of a result's columns: where each comes from, whether it can be null, and which tell its rows apart.

use std::rc::Rc;

use pgrx::pg_sys::{NullTestType, Oid, SubLinkType};
use shiprel::Value;
use shiprel::manifest::Param;
use shiprel::value::Type;

use super::level::{Level, plain_var, preserved_places};
use crate::catalog::Catalog;
use crate::catalog::table::Table;
use crate::catalog::types::operator_name;
use crate::compile::ast::analyzer::{constant, type_of};
use crate::compile::ast::{Node, NodeKind, NullTest, Query, RelationEntry, SortClause, SubqueryEntry, Var};
use crate::pg::oid::is_builtin;

/// Past this many expressions, a column counts as nullable.
const MAX_STEPS: usize = 2000;

/// Built-in functions, aggregates and window functions that never give null.
const NEVER_NULL: [&str; 7] = ["count", "cume_dist", "dense_rank", "now", "percent_rank", "rank", "row_number"];
/// These too, unless their arguments come as one array.
const VARIADIC: [&str; 5] =
    ["concat", "json_build_array", "json_build_object", "jsonb_build_array", "jsonb_build_object"];
/// Those that give null only for a null, or as aggregates for no rows.
const NULL_FOR_NULL: &str = "abs array_agg avg bool_and bool_or btrim ceil char_length date_trunc every floor json_agg \
    jsonb_agg left length lower max min replace right round string_agg sum to_json to_jsonb ts_headline ts_rank ts_rank_cd \
    phraseto_tsquery plainto_tsquery to_tsquery to_tsvector upper websearch_to_tsquery";
const OPERATORS: &str = "= <> < <= > >= + - * / % || ~~ ~~* !~~ !~~*";

/// A stored column whose value a result shows as it is.
pub struct Origin {
    pub table: Rc<Table>,
    pub number: i64,
    /// The owner of the view through which it is read, if that is whose rights apply.
    pub reader: Option<Oid>,
}

pub fn origin(catalog: &Catalog, level: &Level, value: &Node) -> Option<Origin> {
    let var = plain_var(value)?;
    let level = level.above(var.levels_up()).filter(|level| level.query.set_operations().is_none())?;
    let of_output = |query: &Query, outer: Option<&Level>| {
        origin(catalog, &Level::bare(query, outer), query.targets().get(var.number() as usize - 1)?)
    };
    match level.query.entry(var.place()).kind() {
        NodeKind::SubqueryEntry(entry) => of_output(entry.query(), Some(level)),
        NodeKind::CteEntry(entry) => level.cte(entry).and_then(|(cte, home)| of_output(cte.query(), Some(home))),
        NodeKind::RelationEntry(entry) => match catalog.table(entry.relation()) {
            view if view.kind == 'v' => {
                let found = of_output(&Query::read(view.definition.as_deref()?).ok()?, None)?;
                Some(Origin { reader: found.reader.or((!view.is_invoker_view).then_some(view.owner.0)), ..found })
            }
            table => Some(Origin { table, number: var.number(), reader: None }),
        },
        _ => None,
    }
}

/// The positions of some columns that are likely to differ in any two rows, and to stay when a row is edited.
pub fn identifying(catalog: &Catalog, query: &Query) -> Option<Vec<usize>> {
    let targets = query.target_list();
    let shown = || targets.iter().filter(|entry| !entry.is_junk());
    let grouped = |clause: &SortClause| shown().position(|entry| entry.sort_reference() == clause.sort_reference());
    let groups: Option<Vec<_>> = query.group_by().into_iter().map(grouped).collect();
    let key_of = |place: i64| {
        let position = |number: i64| {
            let is_it = |var: &Var| (var.place(), var.number(), var.levels_up()) == (place, number, 0);
            shown().position(|entry| plain_var(entry.value()).is_some_and(is_it))
        };
        let numbers: Vec<_> = match query.entry(place).kind() {
            NodeKind::SubqueryEntry(entry) => {
                identifying(catalog, entry.query())?.iter().map(|at| *at as i64 + 1).collect()
            }
            _ => {
                let table = catalog.table(query.entry(place).get::<RelationEntry>()?.relation());
                table.key.iter().map(|name| table.named(name).number).collect()
            }
        };
        numbers.into_iter().map(position).collect::<Option<Vec<_>>>()
    };
    let is_aggregate = query.has_aggregates() && query.group_by().is_empty();
    let keys: Vec<_> = (1..=query.range_table().len() as i64).filter_map(key_of).flatten().collect();
    let found = groups.filter(|groups| !groups.is_empty()).unwrap_or(keys);
    (!found.is_empty() && !is_aggregate && query.set_operations().is_none()).then_some(found)
}

/// It errs towards yes.
pub fn is_nullable(catalog: &Catalog, params: &[Param], query: &Query, position: usize) -> bool {
    !Prover { catalog, params, assumed: Vec::new(), steps: 0 }.has_output(query, None, position)
}

/// Each method tells whether something always has a value.
struct Prover<'a> {
    catalog: &'a Catalog,
    params: &'a [Param],
    /// The columns of `WITH` queries that are being proved. A recursive one has a value if it has in the rows before.
    assumed: Vec<(*const Query, usize)>,
    steps: usize,
}

impl Prover<'_> {
    fn has_output(&mut self, query: &Query, outer: Option<&Level>, position: usize) -> bool {
        let level = Level::bare(query, outer);
        if query.set_operations().is_some() {
            let mut branches = query.range_table().into_iter().filter_map(Node::get::<SubqueryEntry>);
            return branches.all(|branch| self.has_output(branch.query(), Some(&level), position));
        }
        query.targets().get(position).is_some_and(|target| self.has_value(&level, target))
    }

    fn has_value(&mut self, level: &Level, node: &Node) -> bool {
        self.steps += 1;
        let (catalog, query) = (self.catalog, level.query);
        let function = node.called_function().map(|oid| catalog.function(oid)).filter(|function| function.is_builtin);
        let name = function.as_ref().map_or("", |function| &function.name);
        let is_in = |list: &str, name: &str| list.split(' ').any(|known| known == name);
        let type_of = |node: &Node| catalog.type_of(type_of(node), -1);
        match node.kind() {
            _ if self.steps > MAX_STEPS => false,
            NodeKind::Aggregate(_) if name == "count" => true,
            // A grouping set puts null for any expression that it leaves out.
            _ if !query.grouping_sets().is_empty() => false,
            _ if NEVER_NULL.contains(&name) => true,
            _ if let Some(position) = node.parameter() => self.params[position].default != Some(Value::Null),
            NodeKind::Var(var) => self.has_column(level, var),
            NodeKind::Const(_) => constant(node).is_some_and(|constant| !constant.value.is_null()),
            NodeKind::NullTest(_) | NodeKind::BooleanTest(_) | NodeKind::DistinctExpr(_) | NodeKind::ArrayExpr(_) => {
                true
            }
            NodeKind::Collate(collate) => self.has_value(level, collate.operand()),
            NodeKind::Coalesce(call) => call.arguments().into_iter().any(|part| self.has_value(level, part)),
            NodeKind::MinMax(call) => call.arguments().into_iter().any(|part| self.has_value(level, part)),
            NodeKind::BoolExpr(logic) => self.have_values(level, logic.terms()),
            NodeKind::Case(case) => {
                let results = case.branches().into_iter().map(|branch| branch.result());
                self.have_values(level, results.chain([case.otherwise()]).collect())
            }
            NodeKind::SubLink(link) => match link.link_type() {
                SubLinkType::EXISTS_SUBLINK | SubLinkType::ARRAY_SUBLINK => true,
                SubLinkType::EXPR_SUBLINK => has_a_row(link.query()) && self.has_output(link.query(), Some(level), 0),
                _ => false,
            },
            NodeKind::Aggregate(call) => {
                let arguments = call.arguments().into_iter().map(|argument| argument.value()).collect();
                let has_rows = !query.group_by().is_empty() && call.filter().is_none() && call.levels_up() == 0;
                has_rows && is_in(NULL_FOR_NULL, name) && self.have_values(level, arguments)
            }
            NodeKind::OpExpr(call) => {
                is_builtin(call.operator())
                    && is_in(OPERATORS, &operator_name(call.operator()))
                    && !call.arguments().into_iter().any(|operand| matches!(type_of(operand), Type::Other(_)))
                    && self.have_values(level, call.arguments())
            }
            _ if let Some(inner) = node.cast_operand() => {
                // JSON has a null of its own, and an infinite timestamp has no time of day.
                let may_vanish = matches!(type_of(inner), Type::Jsonb | Type::Other(_)) || type_of(node) == Type::Time;
                !may_vanish && self.has_value(level, inner)
            }
            NodeKind::FuncExpr(call) if VARIADIC.contains(&name) => {
                !matches!(call.arguments()[..], [only] if matches!(type_of(only), Type::Array(_)))
            }
            // A range with no bound has no `lower` or `upper`.
            NodeKind::FuncExpr(_)
                if matches!(name, "lower" | "upper") && !function.iter().any(|it| it.result == it.types[0]) =>
            {
                false
            }
            NodeKind::FuncExpr(call) => is_in(NULL_FOR_NULL, name) && self.have_values(level, call.arguments()),
            _ => false,
        }
    }

    fn have_values(&mut self, level: &Level, nodes: Vec<&Node>) -> bool {
        nodes.into_iter().all(|node| self.has_value(level, node))
    }

    fn has_column(&mut self, level: &Level, var: &Var) -> bool {
        let Some(level) = level.above(var.levels_up()).filter(|_| var.number() > 0) else { return false };
        let (query, position) = (level.query, var.number() as usize - 1);
        let is_tested = |test: &NullTest| {
            let is_same =
                |other: &Var| (other.place(), other.number(), other.levels_up()) == (var.place(), var.number(), 0);
            test.test() == NullTestType::IS_NOT_NULL && plain_var(test.operand()).is_some_and(is_same)
        };
        match query.entry(var.place()).kind() {
            _ if !query.grouping_sets().is_empty() => false,
            _ if query.conditions().into_iter().filter_map(Node::get).any(is_tested) => true,
            _ if !preserved_places(query).contains(&var.place()) => false,
            NodeKind::SubqueryEntry(entry) => self.has_output(entry.query(), Some(level), position),
            NodeKind::ValuesEntry(entry) => {
                self.have_values(level, entry.rows().iter().map(|row| row[position]).collect())
            }
            NodeKind::CteEntry(entry) => level.cte(entry).is_some_and(|(cte, home)| {
                let column = (std::ptr::from_ref(cte.query()), position);
                if self.assumed.contains(&column) {
                    return true;
                }
                self.assumed.push(column);
                let has_value = self.has_output(cte.query(), Some(home), position);
                self.assumed.pop();
                has_value
            }),
            NodeKind::RelationEntry(entry) => match &*self.catalog.table(entry.relation()) {
                Table { kind: 'v', definition: Some(tree), .. } => {
                    Query::read(tree).is_ok_and(|view| self.has_output(&view, None, position))
                }
                table => table.kind != 'f' && table.column(var.number()).is_ok_and(|column| column.not_null),
            },
            _ => false,
        }
    }
}

fn has_a_row(query: &Query) -> bool {
    let is_total = query.has_aggregates() && query.group_by().is_empty() && query.having().is_none();
    let is_uncut = query.limit().is_none() && query.offset().is_none() && !query.has_set_returning_targets();
    (is_total && is_uncut) || query.bare_value().is_some()
}
