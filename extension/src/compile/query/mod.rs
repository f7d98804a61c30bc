//! Live queries and the functions of `ship.query`, as plans.

pub mod advice;
pub mod aggregate;
pub mod body;
pub mod columns;
pub mod filter;
pub mod include;
pub mod live;
pub mod plan;
pub mod privileges;
pub mod reading;
pub mod refresh;
mod room;
pub mod rows;
mod step;
pub mod subscription;
mod window;

use pgrx::pg_sys::Oid;

use self::plan::{Fetch, LiveQuery};
use super::function::call::Callable;
use crate::catalog::Catalog;
use crate::catalog::declaration::{Declaration, Purpose};
use crate::pg::problem::or_raise;
use crate::pg::session::current_role;

/// Raises an error if there is no such live query, or `role` cannot safely run it.
pub fn live_query(name: &str, include: Option<&str>, role: Oid) -> LiveQuery {
    or_raise(
        Declaration::callable(Purpose::Live, name, role)
            .and_then(|declaration| subscription::plan(&declaration, include, role)),
    )
}

/// Raises an error if there is no such function of `ship.query`, or the current role may not call it.
pub fn fetch(name: &str) -> Fetch {
    let declaration = or_raise(Declaration::callable(Purpose::Query, name, current_role()));
    let Callable { parameters, sql, search_path, .. } = or_raise(Callable::of(&Catalog::default(), &declaration));
    Fetch { parameters, sql, search_path }
}
