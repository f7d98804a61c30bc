//! ShipRel expressions as JavaScript, over `row`, `args`, `item`, `user`, `now` and `related`.

use shiprel::Expr;
use shiprel::expr::{Clock, Comparison, Function};
use shiprel::manifest::{Param, Table};
use shiprel::value::Type;

use crate::syntax::{call, list, literal, member, object, strings};
use crate::tables::column;
use crate::{Problem, types};

/// What the names in an expression refer to.
#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub params: &'a [Param],
    pub table: Option<&'a Table>,
    /// The arrays whose elements are at hand.
    pub each: &'a [Expr],
}

impl<'a> Names<'a> {
    pub fn of(params: &'a [Param]) -> Self {
        Self { params, table: None, each: &[] }
    }

    pub fn over(self, table: &'a Table) -> Self {
        Self { table: Some(table), ..self }
    }

    /// What `body` writes, or if there are arrays, a call of `function` that runs it for each of their positions.
    pub fn repeated(
        self,
        function: &str,
        each: &'a [Expr],
        body: impl FnOnce(Self) -> Result<String, Problem>,
    ) -> Result<String, Problem> {
        let code = body(Self { each, ..self })?;
        if each.is_empty() {
            return Ok(code);
        }
        let arrays = each.iter().map(|array| self.code(array)).collect::<Result<Vec<_>, _>>()?;
        let code = if code.starts_with('{') { format!("({code})") } else { code };
        Ok(format!("{function}({}, (item) => {code})", list(arrays)))
    }

    pub fn code(self, expr: &Expr) -> Result<String, Problem> {
        let all = |items: &[Expr]| items.iter().map(|item| self.code(item)).collect::<Result<Vec<_>, _>>();
        Ok(match expr {
            Expr::Const(value) => literal(value),
            Expr::Column(name) => self.type_of(expr).map(|_| member("row", name))?,
            Expr::Param(index) => member("args", &self.param(*index)?.name),
            Expr::Item(index) => self.type_of(expr).map(|_| format!("item[{index}]"))?,
            Expr::Caller(Type::Text(None)) => "user".into(),
            Expr::Caller(ty) => call("sql.fromText", [types::runtime(ty), "user".into()]),
            Expr::Now => "now".into(),
            Expr::Clock(Clock::Instant { months, days, micros }) => {
                format!("sql.later(now, {months}, {days}, {micros})")
            }
            Expr::Clock(Clock::Date { days }) => format!("sql.today(now, {days})"),
            Expr::Related(index) => format!("related({index}, row)"),
            Expr::Array(items) => list(all(items)?),
            Expr::Compare(left, how, right) => {
                let function = match how {
                    Comparison::Eq => "sql.eq",
                    Comparison::Ne => "sql.ne",
                    Comparison::Lt => "sql.lt",
                    Comparison::Le => "sql.le",
                    Comparison::Gt => "sql.gt",
                    Comparison::Ge => "sql.ge",
                };
                self.comparison(function, left, right)?
            }
            Expr::AnyOf(needle, array) => self.comparison("sql.anyOf", needle, array)?,
            Expr::IsNull(inner) => call("sql.isNull", [self.code(inner)?]),
            Expr::Not(inner) => call("sql.not", [self.code(inner)?]),
            Expr::And(terms) => call("sql.and", all(terms)?),
            Expr::Or(terms) => call("sql.or", all(terms)?),
            Expr::Rank(inner, labels) => call("sql.rank", [self.code(inner)?, strings(labels)]),
            Expr::Apply(Function::Length, text) => call("sql.length", [self.code(text)?]),
            Expr::Apply(Function::Trim, text) => call("sql.trim", [self.code(text)?]),
            Expr::Distinct(arrays) => {
                let element =
                    |array| Ok(self.type_of(array)?.map_or(Type::Text(None), |ty| types::element(&ty).clone()));
                let types = arrays.iter().map(|array| element(array).map(|ty| types::runtime(&types::comparable(&ty))));
                call("sql.distinct", [list(types.collect::<Result<Vec<_>, _>>()?), list(all(arrays)?)])
            }
            Expr::Set(_) | Expr::PostgresCheck(_) | Expr::Cell(_) | Expr::OneOf(..) => return Err(Problem::ServerOnly),
        })
    }

    fn comparison(self, function: &str, left: &Expr, right: &Expr) -> Result<String, Problem> {
        let known = [self.type_of(left)?, self.type_of(right)?].into_iter().flatten().collect::<Vec<_>>();
        let ty = known.first().map_or(Type::Text(None), types::comparable);
        let ty = known.iter().fold(ty, types::widest);
        Ok(call(function, [types::runtime(&ty), self.widened(left, &ty)?, self.widened(right, &ty)?]))
    }

    /// `expr` in the form that values of `ty` have.
    fn widened(self, expr: &Expr, ty: &Type) -> Result<String, Problem> {
        if let Expr::Array(items) = expr {
            return Ok(list(items.iter().map(|item| self.widened(item, ty)).collect::<Result<Vec<_>, _>>()?));
        }
        let code = self.code(expr)?;
        Ok(match self.type_of(expr)?.and_then(|from| types::widening(&from, ty)) {
            Some(function) => call("sql.widen", [code, function.into()]),
            None => code,
        })
    }

    pub fn type_of(self, expr: &Expr) -> Result<Option<Type>, Problem> {
        Ok(match expr {
            Expr::Const(value) => types::of_value(value),
            Expr::Column(name) => Some(column(self.table.ok_or(Problem::ServerOnly)?, name)?.ty.clone()),
            Expr::Param(index) => Some(self.param(*index)?.ty.clone()),
            Expr::Item(index) => {
                let array = Self { each: &[], ..self }.type_of(self.each.get(*index).ok_or(Problem::ServerOnly)?)?;
                array.map(|ty| types::element(&ty).clone())
            }
            Expr::Caller(ty) => Some(ty.clone()),
            Expr::Now | Expr::Clock(Clock::Instant { .. }) => Some(Type::TimestampTz),
            Expr::Clock(Clock::Date { .. }) => Some(Type::Date),
            Expr::Rank(..) | Expr::Apply(Function::Length, _) => Some(Type::Int),
            Expr::Apply(Function::Trim, _) => Some(Type::Text(None)),
            Expr::Array(items) => {
                let known = items.iter().map(|item| self.type_of(item)).collect::<Result<Vec<_>, _>>()?;
                let known = known.into_iter().flatten().reduce(|ty, other| types::widest(ty, &other));
                known.map(|ty| Type::Array(types::element(&ty).clone().into()))
            }
            _ => Some(Type::Bool),
        })
    }

    fn param(&self, index: usize) -> Result<&Param, Problem> {
        self.params.get(index).ok_or(Problem::UnknownParam(index))
    }
}

/// The pattern that takes from a call just what `exprs` read, if they read any of it.
pub fn inputs<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Option<String> {
    let mut names = std::collections::BTreeSet::new();
    for expr in exprs {
        expr.visit(&mut |part| {
            names.extend(match part {
                Expr::Param(_) => Some("args"),
                Expr::Caller(_) => Some("user"),
                Expr::Now | Expr::Clock(_) => Some("now"),
                Expr::Related(_) => Some("related"),
                _ => None,
            });
        });
    }
    (!names.is_empty()).then(|| object(names.into_iter().map(String::from)))
}
