//! Bounds on the depth and size of a plan, while it is decoded and while it is checked.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};

use crate::limits::{MAX_DEPTH, MAX_NODES};
use crate::{Failure, Result, SqlState, Type};

/// What a check has visited so far.
pub(crate) struct Budget {
    depth: usize,
    nodes: usize,
    /// In the plan of a change, how many [targets](crate::Plan::Target) it has.
    pub(crate) targets: Option<usize>,
    /// The types of the [steps](crate::Plan::With) in scope, by their names. `None` in a part of a
    /// statement that has been checked whole.
    pub(crate) steps: Option<BTreeMap<usize, Vec<Type>>>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { depth: 0, nodes: 0, targets: None, steps: Some(BTreeMap::new()) }
    }
}

impl Budget {
    pub(crate) fn of_checked() -> Self {
        Self { steps: None, ..Self::of_change() }
    }

    pub(crate) fn of_change() -> Self {
        Self { targets: Some(0), ..Self::default() }
    }

    /// Runs `check` one level further down, on a node that counts as `nodes`.
    pub(crate) fn descend<T>(
        &mut self,
        nodes: usize,
        check: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.nodes = self.nodes.saturating_add(nodes);
        if self.depth == MAX_DEPTH || self.nodes > MAX_NODES {
            return Err(Failure::too_complex());
        }
        self.depth += 1;
        let result = check(self);
        self.depth -= 1;
        result
    }
}

impl Failure {
    /// Refuses a statement that is over [`MAX_DEPTH`] or [`MAX_NODES`].
    pub fn too_complex() -> Self {
        Self::new(SqlState::TOO_COMPLEX, "the statement is too complex")
            .with_help(format!("a plan may nest {MAX_DEPTH} deep, and have {MAX_NODES} parts"))
    }
}

thread_local! {
    // Derived decoders carry no state, so the depth has to live beside them.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

struct Level;

impl Level {
    fn enter<E: Error>() -> Result<Self, E> {
        if DEPTH.get() == MAX_DEPTH {
            return Err(E::custom("the plan nests too deeply"));
        }
        DEPTH.set(DEPTH.get() + 1);
        Ok(Self)
    }
}

impl Drop for Level {
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - 1);
    }
}

/// Decodes a field through which a type contains itself.
pub(crate) fn nested<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    decoder: D,
) -> Result<T, D::Error> {
    let _level = Level::enter()?;
    T::deserialize(decoder)
}

/// Like [`nested`] for a list, whose claimed length must not reserve memory at every level.
pub(crate) fn nested_list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    decoder: D,
) -> Result<Vec<T>, D::Error> {
    struct List<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for List<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "a list of at most {MAX_NODES} items")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
            let mut list = Vec::new();
            while let Some(item) = items.next_element()? {
                if list.len() == MAX_NODES {
                    return Err(Error::invalid_length(MAX_NODES + 1, &self));
                }
                list.push(item);
            }
            Ok(list)
        }
    }

    let _level = Level::enter()?;
    decoder.deserialize_seq(List(PhantomData))
}
