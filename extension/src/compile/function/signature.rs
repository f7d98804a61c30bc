//! What live queries and mutations have in common: a declared SQL function with parameters.

use std::rc::Rc;

use pgrx::pg_sys::Oid;
use shiprel::Value;
use shiprel::manifest::Param;

use super::parameter::{Omitted, Parameter};
use crate::catalog::Catalog;
use crate::catalog::declaration::Declaration;
use crate::catalog::function::Function;
use crate::compile::ast::Query;
use crate::compile::ast::analyzer::constant;
use crate::pg::oid::Id;
use crate::pg::problem::{Outcome, unsupported};
use crate::pg::select::{holds, select};

pub struct Signature {
    pub function: Rc<Function>,
    pub params: Vec<Param>,
    pub parameters: Vec<Parameter>,
    pub statements: Vec<Query>,
}

impl Signature {
    pub fn of(catalog: &Catalog, declaration: &Declaration) -> Outcome<Self> {
        let signature = Self::with_any_result(catalog, declaration.function.0, &declaration.search_path)?;
        if signature.function.has_modes {
            unsupported!("it has an OUT or VARIADIC parameter, or RETURNS TABLE");
        }
        Ok(signature)
    }

    pub fn with_any_result(catalog: &Catalog, function: Oid, search_path: &str) -> Outcome<Self> {
        let function = catalog.function(function);
        if function.language != "sql" || !function.is_plain {
            unsupported!("it is not a function in LANGUAGE sql"; "Write it as plain SQL statements.");
        }
        if function.is_definer || function.changes_settings() {
            unsupported!("it is SECURITY DEFINER, or sets more than the search_path";
                "Remove that clause: the statements run as the caller, under row security.");
        }
        let (params, parameters) = parameters(catalog, &function)?;
        if let Some(Param { name, .. }) =
            params.iter().find(|param| function.is_strict && param.default == Some(Value::Null))
        {
            unsupported!("it is STRICT, and parameter \"{name}\" may be null"; "Remove STRICT.");
        }
        let statements = function.body(function.owner.0, search_path)?;
        Ok(Self { function, params, parameters, statements })
    }
}

/// A function's inputs, for the generator and for the parser of arguments.
pub fn parameters(catalog: &Catalog, function: &Function) -> Outcome<(Vec<Param>, Vec<Parameter>)> {
    let defaults = function.defaults()?;
    let required = function.types.len() - defaults.len();
    let (mut params, mut parameters) = (Vec::new(), Vec::new());
    for (position, &Id(type_oid)) in function.types.iter().enumerate() {
        let given = function.names.get(position).filter(|name| !name.is_empty());
        let name = given.cloned().unwrap_or_else(|| format!("${}", position + 1));
        if is_pseudo(type_oid) {
            unsupported!("parameter \"{name}\" has a pseudo-type");
        }
        let default = match position.checked_sub(required).map(|index| constant(defaults[index].without_domain())) {
            Some(None) => unsupported!("the default of parameter \"{name}\" is not a constant"),
            default => default.flatten(),
        };
        let omitted = match &default {
            None => Omitted::Refused,
            Some(default) => default.text.clone().map_or(Omitted::Null, Omitted::Default),
        };
        let (ty, default) = (catalog.type_of(type_oid, -1), default.map(|default| default.value));
        params.push(Param { name: name.clone(), ty, default });
        parameters.push(Parameter { name, type_oid, omitted });
    }
    Ok((params, parameters))
}

pub fn is_pseudo(type_oid: Oid) -> bool {
    holds(select!("SELECT to_json(typtype = 'p') FROM pg_type WHERE oid = $1", type_oid))
}
