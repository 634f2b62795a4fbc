//! The library's decoders trust some of the sizes in a file, and panic on a damaged one.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use parquet::errors::{ParquetError, Result};

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Makes an error of a panic in this one call, and prints nothing of it. All other panics are told as ever.
pub(super) fn guarded<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                usual(panic);
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    IS_GUARDED.set(false);
    outcome.unwrap_or_else(|_| Err(ParquetError::General("its sizes do not fit together".into())))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_is_an_error() {
        assert!(super::guarded::<()>(|| panic!()).is_err() && super::guarded(|| Ok(())).is_ok());
    }
}
