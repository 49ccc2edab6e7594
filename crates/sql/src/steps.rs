//! The steps of a statement that changes the catalog, which the engine makes all or none of.

use oubliette_protocol::message::Cells;
use oubliette_protocol::{Action, Statement};

use crate::planner::Planner;

/// The steps so far, and their secret parts.
#[derive(Default)]
pub(crate) struct Steps {
    pub(crate) statements: Vec<Statement>,
    cells: Cells,
}

impl Steps {
    /// Adds to the secret part of the last step.
    pub(crate) fn extend(&mut self, cells: &[u8]) {
        self.cells.with_room(cells.len()).extend_from_slice(cells);
    }

    /// One statement for them all, and its secret part.
    pub(crate) fn finish(mut self) -> (Statement, Vec<u8>) {
        let only = self.statements.pop();
        let statement = match only {
            Some(only) if self.statements.is_empty() => only,
            last => {
                Statement::new(Action::Several(self.statements.into_iter().chain(last).collect()))
            }
        };
        (statement, std::mem::take(self.cells.with_room(0)))
    }
}

impl Planner<'_> {
    /// Adds a step, which takes the parameters that have been gathered since the last.
    pub(crate) fn step(&mut self, mut action: Action) {
        let mut parameters = std::mem::take(&mut self.parameters);
        if self.steps.cells.is_empty() {
            self.steps.cells = std::mem::take(&mut parameters.cells);
        }
        self.steps.extend(&parameters.cells);
        match &mut action {
            Action::Create(schema) => self.steps.extend(&schema.secrets()),
            Action::Alter(alteration) => self.steps.extend(&alteration.schema.secrets()),
            _ => {}
        }
        self.steps
            .statements
            .push(Statement { parameters: parameters.types, ..Statement::new(action) });
    }

    /// Adds a step that has no parameters, and leaves those so far to a later one.
    pub(crate) fn step_before(&mut self, action: Action) {
        let parameters = std::mem::take(&mut self.parameters);
        self.step(action);
        self.parameters = parameters;
    }
}
