//! The parts of a statement that may be cut short: those that only read and compute.

use oubliette_primitives::Space;

/// Says whether the space's memories may give `Error::Stopped`, until it is dropped.
pub(crate) struct Stoppable<'a, S: Space>(&'a S, bool);

impl<'a, S: Space> Stoppable<'a, S> {
    pub(crate) fn allow(space: &'a S) -> Self {
        Self(space, space.set_stoppable(true))
    }

    /// For a change to storage that a read makes on its way.
    pub(crate) fn forbid(space: &'a S) -> Self {
        Self(space, space.set_stoppable(false))
    }
}

impl<S: Space> Drop for Stoppable<'_, S> {
    fn drop(&mut self) {
        self.0.set_stoppable(self.1);
    }
}
