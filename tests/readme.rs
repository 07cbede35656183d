//! Compiles the Rust examples of the manual.
#![doc = include_str!("../README.md")]
#![doc = include_str!("../docs/macro.md")]
#![doc = include_str!("../docs/installing.md")]
