//! The limit on a row's size, and how to tell that a value is past it without paying for its size.
//!
//! A value can be tiny on disk and huge as text: `1e131071` is 8 bytes that print as 131 KB.

use pgrx::pg_sys::{self, Datum, JsonbIteratorToken, jbvType};
use pgrx::{PgSqlErrorCode, varlena_to_byte_slice};

use crate::pg::error::raise;

pub const MAX_ROW_BYTES: usize = 32 << 20;

/// A value that is stored in so few bytes prints in under [`MAX_ROW_BYTES`], so it is not measured first.
pub const UNMEASURED_BYTES: usize = 2048;

/// The bytes that may still be read.
#[derive(Clone, Copy)]
pub struct Allowance(pub usize);

pub struct TooLarge;

impl Allowance {
    pub const ROW: Self = Self(MAX_ROW_BYTES);

    pub fn spend(&mut self, bytes: usize) -> Result<(), TooLarge> {
        self.0 = self.0.checked_sub(bytes).ok_or(TooLarge)?;
        Ok(())
    }
}

impl TooLarge {
    pub fn raise(self) -> ! {
        let message = format!("a row is over the limit of {} MB", MAX_ROW_BYTES >> 20);
        let hint = "Keep values of that size in a column that does not sync.";
        raise(PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED, message, Some(hint))
    }
}

/// Checks the text that a `jsonb` would print. That is at most twice what is counted here, plus punctuation.
///
/// # Safety
/// `jsonb` must be detoasted.
pub unsafe fn check_jsonb(jsonb: Datum, mut allowance: Allowance) -> Result<(), TooLarge> {
    // SAFETY: the iterator fills in the member of `value` that its type names.
    unsafe {
        let mut iterator = pg_sys::JsonbIteratorInit(&raw mut (*jsonb.cast_mut_ptr::<pg_sys::Jsonb>()).root);
        let mut value = pg_sys::JsonbValue::default();
        loop {
            match pg_sys::JsonbIteratorNext(&mut iterator, &mut value, false) {
                JsonbIteratorToken::WJB_DONE => return Ok(()),
                JsonbIteratorToken::WJB_KEY | JsonbIteratorToken::WJB_VALUE | JsonbIteratorToken::WJB_ELEM => {}
                _ => continue,
            }
            allowance.spend(match value.type_ {
                jbvType::jbvNumeric => digits(varlena_to_byte_slice(value.val.numeric.cast())),
                jbvType::jbvString => {
                    let text =
                        std::slice::from_raw_parts(value.val.string.val.cast::<u8>(), value.val.string.len as usize);
                    // These print as `\u0001` and the like.
                    text.len() + 5 * text.iter().filter(|byte| matches!(byte, 0..8 | 11 | 14..32)).count()
                }
                _ => 0,
            })?;
        }
    }
}

/// The least number of digits that a `numeric` prints, from its header on disk. Its weight counts fours of digits.
fn digits(numeric: &[u8]) -> usize {
    let word = |at: usize| u16::from_ne_bytes([numeric[at], numeric[at + 1]]);
    let (weight, scale) = match word(0) {
        special if special & 0xC000 == 0xC000 => (0, 0),
        short if short & 0x8000 != 0 => (if short & 0x40 == 0 { short & 0x3F } else { 0 }, (short >> 7) & 0x3F),
        long => (word(2).cast_signed().max(0).cast_unsigned(), long & 0x3FFF),
    };
    4 * usize::from(weight) + usize::from(scale)
}
