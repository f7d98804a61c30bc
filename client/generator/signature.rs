use shiprel::manifest::Param;

use crate::syntax::{literal, name, object, object_type, property};
use crate::types;

/// The type of a function. `drawn` names a parameter that gets a new value if the call has none.
pub fn signature(params: &[Param], drawn: Option<&str>, result: &str) -> String {
    let members = params.iter().map(|param| {
        let optional = if param.default.is_some() || Some(&*param.name) == drawn { "?" } else { "" };
        let null = if param.default.as_ref().is_some_and(|value| value.is_null()) { " | null" } else { "" };
        format!("{}{optional}: {}{null}", name(&param.name), types::in_argument(&param.ty))
    });
    let args = match params {
        [] => "args?: Record<string, never>".into(),
        _ if params.iter().all(|param| param.default.is_some()) => format!("args?: {}", object_type(members)),
        _ => format!("args: {}", object_type(members)),
    };
    format!("({args}) => {result}")
}

/// The property that tells the runtime of a function's parameters.
pub fn params(params: &[Param]) -> String {
    let described = params.iter().map(|param| {
        let default = param.default.iter().map(|value| property("default", &literal(value)));
        property(&param.name, &object([property("type", &types::runtime(&param.ty))].into_iter().chain(default)))
    });
    property("params", &object(described))
}
