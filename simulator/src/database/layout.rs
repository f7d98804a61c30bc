//! What the grants of all strategies start from.

use std::sync::Arc;

use shiprel::access::{self, Delivery, Dependency, Grant};
use shiprel::expr::Filter;
use shiprel::model::Model;

use super::query::{Bound, Scope};
use super::shape::Shape;

pub fn grant(scope: access::Scope, dependencies: Vec<Arc<Dependency>>, delivery: Delivery) -> Grant {
    let (scope, answers) = (Arc::new(scope), Vec::new());
    Grant { scope, dependencies, slack: 0, answers, room: None, reads_claims: false, expires: None, delivery }
}

/// How the scope's rows travel.
pub fn layout(model: &Model, query: &Bound, scope: &Scope) -> access::Scope {
    let (relation, shape, sent) =
        (&model.relations[scope.relation], Shape::of(model, scope.relation), query.sent(model, scope));
    access::Scope {
        shape: shape.id,
        filter: Filter::NONE,
        columns: sent.iter().map(|at| relation.columns[*at].name.clone()).collect(),
        cells: (sent != relation.synced).then(|| shape.cells(&sent)),
        key: shape.cells(&relation.key),
        postgres_checks: None,
        presentation: access::Presentation::default(),
    }
}
