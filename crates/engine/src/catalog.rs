//! The engine's copy of the catalog, and what clients are sent of it.
//!
//! # Leakage
//! Which tables have changed since the client last asked. Not whose secrets and statistics it
//! is sent.

use std::collections::{BTreeSet, VecDeque};

use oubliette_primitives::{Buffer, Secret, SecretBytes};
use oubliette_protocol::Result;
use oubliette_protocol::message::{Catalog, Reply};
use oubliette_tables::News;

use crate::Engine;
use crate::grants::Grants;

/// A client that is behind by more changes than this is sent the whole catalog.
const MOST_REMEMBERED: usize = 256;
const NUMBER_LEN: usize = size_of::<u64>();

/// The latest changes to tables.
#[derive(Default)]
pub(crate) struct History {
    /// The version of the catalog that each was made to, and the table's id.
    changes: VecDeque<(u64, u64)>,
}

impl Engine {
    /// Takes note of any change to the tables. Clients then plan anew, also if a table has only
    /// doubled or halved, since joins are ordered by size. New tables belong to `creator`.
    ///
    /// Every user sees the version change. So it never follows a column's number of values, which
    /// would tell one who may only insert whether their values were new.
    pub(crate) fn follow_catalog(&mut self, creator: Secret<u64>) -> Result<()> {
        for (id, news) in self.tables.take_news() {
            let is_revised = news == News::Definition;
            self.hold.iter_mut().for_each(|hold| hold.has_defined |= is_revised);
            match (self.schemas.binary_search_by_key(&id, |it| it.id), self.tables.describe(id)) {
                (Ok(at), Some((_, statistics)))
                    if news == News::Rows && statistics.rows == self.statistics[at].rows =>
                {
                    self.statistics[at] = statistics;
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

    /// The catalog, with the secrets of those tables on which `user` has a privilege. A column
    /// of a table that they may not read has zero for its number of values.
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
        let mut statistics = Vec::from_iter(tables.iter().map(|&at| self.statistics[at].clone()));
        let numbers = statistics.iter().map(|it| it.distinct.len()).sum::<usize>();
        secrets.resize(start + numbers * NUMBER_LEN)?;
        let mut places = secrets[start..].chunks_exact_mut(NUMBER_LEN);
        for (&at, known) in tables.iter().zip(&statistics).filter(|it| !it.1.distinct.is_empty()) {
            let may_read = self.root.grants().may_read(user, at);
            for (&(_, values), place) in known.distinct.iter().zip(&mut places) {
                place.store(0, Secret::new(values).only_if(may_read));
            }
        }
        let mut secrets = secrets.declassify("a result, on its way to the user who asked");
        let numbers = secrets.split_off(start);
        let distinct = statistics.iter_mut().flat_map(|it| &mut it.distinct);
        for ((_, values), number) in distinct.zip(numbers.as_chunks::<NUMBER_LEN>().0) {
            *values = u64::from_le_bytes(*number);
        }
        Ok(Catalog {
            version: self.catalog_version,
            tables: tables.iter().map(|&at| self.schemas[at].clone()).collect(),
            statistics,
            secrets: secrets.into(),
            volumes: self.volumes.shapes(),
        })
    }
}
