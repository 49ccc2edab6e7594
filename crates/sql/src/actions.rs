//! The actions of one statement. A definition may take several, of which the engine does all or none.

use oubliette_protocol::message::Cells;
use oubliette_protocol::{Action, Statement};

use crate::planner::Planner;

/// The actions so far, and their secret parts.
#[derive(Default)]
pub(crate) struct Actions {
    pub(crate) statements: Vec<Statement>,
    cells: Cells,
}

impl Actions {
    /// Adds to the secret part of the last action.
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
    /// Adds an action, which takes the parameters that have been gathered since the last.
    pub(crate) fn add_action(&mut self, mut action: Action) {
        let mut parameters = std::mem::take(&mut self.parameters);
        if self.actions.cells.is_empty() {
            self.actions.cells = std::mem::take(&mut parameters.cells);
        }
        self.actions.extend(&parameters.cells);
        match &mut action {
            Action::Create(schema) => self.actions.extend(&schema.secrets()),
            Action::Alter(alteration) => self.actions.extend(&alteration.schema.secrets()),
            _ => {}
        }
        self.actions
            .statements
            .push(Statement { parameters: parameters.types, ..Statement::new(action) });
    }

    /// Adds an action that has no parameters, and leaves those so far to a later one.
    pub(crate) fn add_action_before(&mut self, action: Action) {
        let parameters = std::mem::take(&mut self.parameters);
        self.add_action(action);
        self.parameters = parameters;
    }
}
