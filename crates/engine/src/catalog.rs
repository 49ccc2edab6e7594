//! The engine's copy of the catalog, and what clients are sent of it.
//!
//! # Leakage
//! Which tables have changed since the client last asked. Not whose secrets it is sent.

use std::collections::{BTreeSet, VecDeque};

use oubliette_primitives::{Buffer, Secret, SecretBytes};
use oubliette_protocol::Result;
use oubliette_protocol::message::{Catalog, Reply};

use crate::Engine;
use crate::grants::Grants;

/// A client that is behind by more changes than this is sent the whole catalog.
const MOST_REMEMBERED: usize = 256;

/// The latest changes to tables.
#[derive(Default)]
pub(crate) struct History {
    /// The version of the catalog that each was made to, and the table's id.
    changes: VecDeque<(u64, u64)>,
}

impl Engine {
    /// Takes note of any change to the tables. Clients then plan anew, also if a table has only
    /// doubled or halved, since joins are ordered by size. New tables belong to `creator`.
    pub(crate) fn follow_catalog(&mut self, creator: Secret<u64>) -> Result<()> {
        for (id, is_revised) in self.tables.take_news() {
            self.hold.iter_mut().for_each(|hold| hold.has_defined |= is_revised);
            match (self.schemas.binary_search_by_key(&id, |it| it.id), self.tables.describe(id)) {
                (Ok(at), Some((_, statistics)))
                    if !is_revised && statistics == self.statistics[at] =>
                {
                    continue;
                }
                (Err(_), None) => continue,
                (Ok(at), Some((schema, statistics))) => {
                    (self.schemas[at], self.statistics[at]) = (schema.clone(), statistics)
                }
                (Ok(at), None) => _ = (self.schemas.remove(at), self.statistics.remove(at)),
                (Err(at), Some((schema, statistics))) => {
                    self.schemas.insert(at, schema.clone());
                    self.statistics.insert(at, statistics);
                }
            }
            let changes = &mut self.history.changes;
            changes.drain(..changes.len().saturating_sub(MOST_REMEMBERED));
            changes.push_back((self.catalog_version, id));
            self.catalog_version += 1;
        }
        if !self.root.grants().is_for(&self.schemas) {
            self.hold.iter_mut().for_each(|hold| hold.has_other_grants = true);
            let (grants, users) = self.root.grants_mut();
            grants.follow(&self.schemas, creator, users)?;
        }
        Ok(())
    }

    /// Clients then fetch the whole catalog anew, since the grants say whose secrets it holds.
    pub(crate) fn set_grants(&mut self, grants: Grants) {
        *self.root.grants_mut().0 = grants;
        self.hold.iter_mut().for_each(|it| (it.has_other_grants, it.has_defined) = (true, true));
        self.history.changes.clear();
        self.catalog_version += 1;
    }

    /// The catalog, with the secrets of those tables on which `user` has a privilege.
    pub(crate) fn catalog(&self, user: Secret<u64>) -> Result<Catalog> {
        self.catalog_of(&Vec::from_iter(0..self.schemas.len()), user)
    }

    /// What a client lacks who has the catalog of this `version`.
    pub(crate) fn catalog_since(&self, version: u64, user: Secret<u64>) -> Result<Reply> {
        let changes = &self.history.changes;
        let oldest = changes.front().map_or(self.catalog_version, |change| change.0);
        if !(oldest..=self.catalog_version).contains(&version) {
            return self.catalog(user).map(Reply::Catalog);
        }
        let (mut changed, mut gone) = (Vec::new(), Vec::new());
        for id in BTreeSet::from_iter(changes.iter().filter(|it| it.0 >= version).map(|it| it.1)) {
            match self.schemas.binary_search_by_key(&id, |it| it.id) {
                Ok(at) => changed.push(at),
                Err(_) => gone.push(id),
            }
        }
        Ok(Reply::Changes(self.catalog_of(&changed, user)?, gone))
    }

    /// A catalog of the tables at these positions.
    fn catalog_of(&self, tables: &[usize], user: Secret<u64>) -> Result<Catalog> {
        let mut secrets =
            Buffer::zeroed(tables.iter().map(|&at| self.tables.secrets(at).len()).sum())?;
        let mut start = 0;
        for (at, own) in
            tables.iter().map(|&at| (at, self.tables.secrets(at))).filter(|it| !it.1.is_empty())
        {
            secrets[start..][..own.len()].assign_if(self.root.grants().knows(user, at), own);
            start += own.len();
        }
        Ok(Catalog {
            version: self.catalog_version,
            tables: tables.iter().map(|&at| self.schemas[at].clone()).collect(),
            statistics: tables.iter().map(|&at| self.statistics[at].clone()).collect(),
            secrets: secrets.declassify("a result, on its way to the user who asked").into(),
            volumes: self.volumes.shapes(),
        })
    }
}
