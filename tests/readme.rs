//! Compiles the Rust examples of the manual.
#![doc = include_str!("../README.md")]
#![doc = include_str!("../docs/rust.md")]
#![doc = include_str!("../docs/installing.md")]
