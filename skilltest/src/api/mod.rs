//! What cases that are written in Rust use.

mod attempt;
mod call;
mod closing;
mod declaration;
mod eval;
mod fake;
mod function;
pub(crate) mod libtest;
mod open;
mod requests;
mod setup;
mod snapshots;

pub use self::attempt::Attempt;
pub use self::call::{Call, Outcome, Usage};
pub(crate) use self::declaration::declarations;
pub use self::declaration::{DECLARATIONS, Declaration, Returned, block_on, setup};
pub use self::eval::Eval;
pub use self::fake::{Fake, FakeTool};
