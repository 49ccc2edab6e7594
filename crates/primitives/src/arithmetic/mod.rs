//! Checked arithmetic, division and floating-point arithmetic on secrets.
//!
//! Most of it is methods of [`Secret`](crate::Secret). Integers are never divided by hardware, whose
//! time depends on its operands. Floating-point instructions are used as they are: they make no
//! branch and touch no address, but some processors take longer over some values.

mod checked;
mod division;
mod float;
#[cfg(test)]
mod tests;

pub use division::Divisor;
