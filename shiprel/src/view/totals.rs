//! Totals over the rows of a selection.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Selection;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TotalsPlan {
    pub selection: Arc<Selection>,
}
