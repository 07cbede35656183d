//! Only Linux and macOS have a sandbox.

use std::io;
use std::process::Command;

use super::rules::{Process, Rules};
pub(crate) use super::shared_network::Namespace;
use crate::problem::{Problem, Result};
use crate::settings::Project;

#[derive(Clone)]
pub(crate) enum Mechanism {}

impl Mechanism {
    pub fn find(_: &Project) -> Result<Self> {
        Err(Problem::new("there is a sandbox only on Linux and macOS"))
    }

    pub fn name(&self) -> &'static str {
        match *self {}
    }

    pub fn shortcomings(&self) -> Option<Problem> {
        match *self {}
    }

    pub fn has_private_tmp(&self) -> bool {
        match *self {}
    }

    pub fn namespace(&self) -> io::Result<Option<Namespace>> {
        match *self {}
    }

    pub(super) fn hidden_folders(&self) -> &'static [&'static str] {
        match *self {}
    }

    pub(super) fn confine<T>(
        &self,
        _: &Process<'_>,
        _: &Rules<'_>,
        _: Option<&Namespace>,
        _: impl FnOnce(Command) -> io::Result<T>,
    ) -> io::Result<T> {
        match *self {}
    }
}
