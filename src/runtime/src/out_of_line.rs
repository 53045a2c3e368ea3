//! Keeps the code for one rule file together, so that a change to that file recompiles no other's.
//!
//! An incremental build compiles again each codegen unit in which anything has changed. rustc puts an instance of a
//! generic function into the unit of the module that *defines* it, which all rule files would share. There are two
//! exceptions, and generic code in this crate uses one or the other: an `#[inline]` function goes with its caller, and a
//! trait's method goes with its `Self` type.

pub(crate) trait OutOfLine {
    /// Runs `body` without inlining it, in the codegen unit of `Self`, which should be a generated type.
    #[inline(never)]
    fn out_of_line<T>(&self, body: impl FnOnce() -> T) -> T {
        body()
    }
}

impl<T> OutOfLine for T {}
