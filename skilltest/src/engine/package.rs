//! The tests that share one set of settings: those of the project, or of one member of its Cargo workspace.

use std::sync::Arc;

use super::context::{Context, Overrides};
use crate::problem::{Problem, Result};
use crate::settings::{Settings, matrix_settings};
use crate::suite::{Catalogue, Test, slug};

pub(super) struct TestPackage {
    pub settings: Arc<Settings>,
    pub catalogue: Arc<Catalogue>,
    /// For the tests that no entry of the matrix has.
    pub context: Context,
    /// One for each entry of the matrix, with its name.
    pub matrix: Vec<(String, Context)>,
}

impl TestPackage {
    pub fn new(settings: Settings, overrides: &Arc<Overrides>) -> Result<Self> {
        let settings = Arc::new(settings);
        let catalogue = Arc::new(Catalogue::discover(Arc::clone(&settings))?);
        let context = |settings| Context::new(settings, &catalogue, overrides);
        let mut matrix: Vec<(String, Context)> = Vec::new();
        for (name, settings) in matrix_settings(&settings)? {
            let name = slug(&name);
            if matrix.iter().any(|(taken, _)| taken.eq_ignore_ascii_case(&name)) {
                return Err(Problem::new(format!("two entries of `matrix` are named `{name}`"))
                    .note("give one of them a `name`"));
            }
            matrix.push((name, context(Arc::new(settings))));
        }
        // With one agent, names stay as they are.
        let context =
            if matrix.len() == 1 { matrix.remove(0).1 } else { context(Arc::clone(&settings)) };
        Ok(Self { settings, catalogue, context, matrix })
    }

    /// One for each agent.
    pub fn contexts(&self) -> Vec<&Context> {
        match &self.matrix[..] {
            [] => vec![&self.context],
            matrix => matrix.iter().map(|(_, context)| context).collect(),
        }
    }

    pub fn context_of(&self, test: &Test) -> &Context {
        let entry = self.matrix.iter().find(|(name, _)| Some(name) == test.name.entry.as_ref());
        entry.map_or(&self.context, |(_, context)| context)
    }
}
