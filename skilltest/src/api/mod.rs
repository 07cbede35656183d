//! What cases that are written in Rust use.

mod attempt;
mod declaration;
pub(crate) mod libtest;

pub use self::attempt::Attempt;
pub(crate) use self::declaration::declarations;
pub use self::declaration::{DECLARATIONS, Declaration, FakeDeclaration, Returned, block_on};
