//! An edit as its author made it, which may go on with what they had begun to type.

use super::{Order, TextOp, TooLarge};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Typing {
    pub op: TextOp,
    /// The op that would delete what the author typed last, from the same document. An insert right after a character
    /// of that text continues a run, and so comes before whatever others have inserted there.
    pub typed: TextOp,
}

impl Typing {
    /// This edit, for the document that an earlier op has already changed.
    pub fn past(&self, earlier: &TextOp) -> Result<Self, TooLarge> {
        Ok(Self {
            op: self.op.past_runs(earlier, Order::Later, &self.typed)?,
            typed: self.typed.past(earlier, Order::Later)?,
        })
    }

    pub fn fits(&self, length: usize) -> bool {
        self.typed.inserted() == 0 && self.op.reach().max(self.typed.reach()) <= length
    }

    pub fn weight(&self) -> usize {
        self.op.weight() + self.typed.weight()
    }
}
