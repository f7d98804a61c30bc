//! A relation's rows as the log has them: the columns that sync, then the others.

use shiprel::log::fact::ShapeId;
use shiprel::model::{Model, cells};
use shiprel::{Expr, Row, Value};

/// Stands for the tables that a policy reads. A row is the user whose topics have changed.
pub const TOPICS_SHAPE: ShapeId = ShapeId(-1);

pub struct Shape {
    pub id: ShapeId,
    /// The column that each cell holds.
    columns: Vec<usize>,
}

impl Shape {
    pub fn of(model: &Model, at: usize) -> Self {
        let relation = &model.relations[at];
        let hidden = (0..relation.columns.len()).filter(|column| !relation.synced.contains(column));
        Self { id: ShapeId(at as i32), columns: relation.synced.iter().copied().chain(hidden).collect() }
    }

    pub fn row(&self, row: &[Value]) -> Row {
        cells(row, &self.columns).cloned().collect()
    }

    pub fn cell(&self, column: usize) -> usize {
        self.columns.iter().position(|each| *each == column).expect("a shape has every column")
    }

    pub fn cells(&self, columns: &[usize]) -> Vec<usize> {
        columns.iter().map(|column| self.cell(*column)).collect()
    }

    /// A condition on the relation's rows, as one on the shape's.
    pub fn condition(&self, condition: &Expr) -> Expr {
        match condition {
            Expr::Cell(column) => Expr::Cell(self.cell(*column)),
            _ => condition.map_children(|child| self.condition(child)),
        }
    }
}
