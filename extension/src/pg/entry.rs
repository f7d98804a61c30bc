//! SQL functions whose errors reach the caller whole. The wrapper of a `#[pg_extern]` strips a constraint's name.

use pgrx::pg_sys::{self, Datum, FunctionCallInfo};

use super::catch::catch;

/// Exports `$symbol` for `CREATE FUNCTION`. `$body` is an `unsafe fn(FunctionCallInfo) -> Option<Datum>`.
macro_rules! entry {
    ($symbol:literal, $body:path) => {
        const _: () = {
            #[unsafe(export_name = $symbol)]
            unsafe extern "C-unwind" fn exported(fcinfo: pgrx::pg_sys::FunctionCallInfo) -> pgrx::pg_sys::Datum {
                // SAFETY: Postgres calls it as the function is declared.
                unsafe { $crate::pg::entry::call(fcinfo, $body) }
            }

            #[unsafe(export_name = concat!("pg_finfo_", $symbol))]
            extern "C" fn info() -> &'static pgrx::pg_sys::Pg_finfo_record {
                &pgrx::pg_sys::Pg_finfo_record { api_version: 1 }
            }
        };
    };
}
pub(crate) use entry;

/// # Safety
/// Postgres must be the caller, with the arguments that `body` expects.
pub unsafe fn call(fcinfo: FunctionCallInfo, body: unsafe fn(FunctionCallInfo) -> Option<Datum>) -> Datum {
    unsafe extern "C-unwind" {
        fn ReThrowError(error: *mut pg_sys::ErrorData) -> !;
    }

    // SAFETY: no Rust value with a destructor is left on the stack when the error jumps over this frame.
    unsafe {
        let outcome = pg_sys::panic::pgrx_extern_c_guard(|| {
            catch(|| body(fcinfo)).map_err(|failure| failure.original.unwrap_or_else(|| failure.caught.rethrow()))
        });
        match outcome {
            Ok(result) => result.unwrap_or_else(|| pgrx::pg_return_null(fcinfo)),
            Err(error) => ReThrowError(error.as_ptr()),
        }
    }
}
