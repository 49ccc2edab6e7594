//! Long work on the documents or on one index runs outside the queue, with that part on loan.
//! Queries that do not need the part pass it. All else waits, since nothing can be committed.
//!
//! # Leakage
//! Nothing beyond the work's own accesses, among which those of others now fall.

use std::panic::{AssertUnwindSafe, catch_unwind};

use oubliette_pager::{Pager, View};
use oubliette_primitives::{Custody, Secret};
use oubliette_protocol::message::Request;
use oubliette_protocol::{Action, Failure, Result, SqlState, TableSchema, documents};
use oubliette_tables::Renewal;

use crate::caller::{Caller, Handled};
use crate::documents::{Documents, Transfer};
use crate::needs::Needs;
use crate::users::Users;
use crate::{Engine, is_housekeeping};

/// What is on loan.
pub(crate) enum Absent {
    Documents,
    /// An index of this table.
    Index(String),
}

/// A part of the engine, and the work that is to be done on it.
pub(crate) struct Loan {
    pub opening: u64,
    /// Sets memory aside for the queries that pass.
    _room: View,
    work: Work,
}

enum Work {
    Documents {
        documents: Documents,
        user: Secret<u64>,
        asked: Option<(documents::Request, Option<Transfer>)>,
        outcome: Option<Result<Handled<documents::Reply, Transfer>>>,
    },
    /// With the request that waits for it.
    Index(Box<Renewal<Pager>>, Request),
}

/// What follows a loan.
pub(crate) enum Returned {
    Documents(Handled<documents::Reply, Transfer>),
    Again(Request),
}

impl Engine {
    /// Whether a part is on loan.
    pub fn has_lent(&self) -> bool {
        self.absent.is_some() && !self.is_broken()
    }

    pub(crate) fn has_lent_index_of(&self, table: &str) -> bool {
        matches!(&self.absent, Some(Absent::Index(lent)) if lent == table)
    }

    /// Whether `request` must wait for what is on loan.
    pub(crate) fn must_wait(&self, request: &Request) -> bool {
        match (&self.absent, request) {
            (None, _) | (_, Request::Catalog | Request::Fetch | Request::Owners) => false,
            (Some(Absent::Documents), _) if self.tables_read(request).is_some() => false,
            (Some(Absent::Index(table)), _) if let Some(read) = self.tables_read(request) => {
                read.scanned().any(|name| name == table)
            }
            _ => !is_housekeeping(request) && !matches!(request, Request::Explain { .. }),
        }
    }

    fn tables_read(&self, request: &Request) -> Option<Needs> {
        let Request::Execute { statement, .. } = request else { return None };
        let is_query = matches!(statement.action, Action::Query { .. });
        is_query.then(|| Needs::of_action(&statement.action, &self.schemas))
    }

    /// Lends an index that `request` needs renewed, if there is one.
    pub(crate) fn renewal_for(
        &mut self,
        request: Option<&Request>,
        custody: &mut dyn Custody,
    ) -> Result<Option<Renewal<Pager>>> {
        use Request::{Begin, Execute, FinishLoad, SetMaxPad};
        let uses_tables = |request: &Request| match request {
            Execute { statement, .. } => !self.only_drops(&statement.action),
            other => matches!(other, FinishLoad | SetMaxPad(_) | Begin { exclusive: true }),
        };
        if !self.tables.needs_renewal() || !request.is_none_or(uses_tables) {
            return Ok(None);
        }
        let read = request.and_then(|request| self.tables_read(request));
        let is_used =
            |table: &str| read.as_ref().is_none_or(|it| it.scanned().any(|it| it == table));
        Ok(self.tables.renewal(&is_used, || self.pager.fork(), custody)?)
    }

    /// Whether `action` only drops tables or indexes, which must work on a disk that has no room for
    /// a new tree.
    fn only_drops(&self, action: &Action) -> bool {
        let is_less = |new: &TableSchema, old: &TableSchema| {
            (&new.name, &new.columns, new.declared_storage)
                == (&old.name, &old.columns, old.declared_storage)
                && new.indexes.len() < old.indexes.len()
                && new.indexes.iter().all(|index| old.indexes.contains(index))
                && new.constraints.iter().all(|each| old.constraints.contains(each))
        };
        match action {
            Action::Several(steps) => steps.iter().all(|step| self.only_drops(&step.action)),
            Action::Alter(it) => self.schemas.iter().any(|old| is_less(&it.schema, old)),
            other => matches!(other, Action::Drop { .. }),
        }
    }

    /// Lends the index that a statement has just stopped for, if it has.
    pub(crate) fn deferred_renewal(
        &mut self,
        custody: &mut dyn Custody,
    ) -> Result<Option<Renewal<Pager>>> {
        Ok(self.tables.renewal(&|_| false, || self.pager.fork(), custody)?)
    }

    /// Renews, here and now, all that `request` needs renewed, or with none every index.
    pub(crate) fn renew(
        &mut self,
        request: Option<&Request>,
        custody: &mut dyn Custody,
    ) -> Result<()> {
        while let Some(mut renewal) = self.renewal_for(request, custody)? {
            self.guarded(|engine| {
                renewal.run();
                engine.tables.end_renewal(renewal)
            })?;
        }
        Ok(())
    }

    /// Whether a part may be lent now.
    pub(crate) fn may_lend(&self) -> bool {
        self.hold.is_none() && self.absent.is_none()
    }

    pub(crate) fn lend_index(&mut self, index: Renewal<Pager>, request: Request) -> Result<Loan> {
        let _room = self.pager.freeze(&[], false)?;
        self.absent = Some(Absent::Index(index.table().into()));
        Ok(Loan { opening: self.opening, _room, work: Work::Index(Box::new(index), request) })
    }

    pub(crate) fn lend_documents(
        &mut self,
        user: Secret<u64>,
        asked: (documents::Request, Option<Transfer>),
    ) -> Result<Loan> {
        let _room = self.pager.freeze(&[], false)?;
        let documents = self.documents.take().ok_or_else(on_loan)?;
        self.absent = Some(Absent::Documents);
        let work = Work::Documents { documents, user, asked: Some(asked), outcome: None };
        Ok(Loan { opening: self.opening, _room, work })
    }

    pub(crate) fn take_back(&mut self, Loan { opening, work, .. }: Loan) -> Result<Returned> {
        self.check_opening(opening)?;
        self.absent = None;
        let returned = self.guarded(|engine| match work {
            Work::Documents { documents, outcome, .. } => {
                // Those that a panic has left half done stay away, which stops the engine.
                engine.documents = outcome.is_some().then_some(documents);
                outcome.unwrap_or_else(|| Err(on_loan())).map(Returned::Documents)
            }
            Work::Index(index, request) => {
                engine.tables.end_renewal(*index).map(|()| Returned::Again(request))
            }
        })?;
        if let Returned::Documents(Handled { commit: true, .. }) = returned {
            self.commit()?;
        }
        Ok(returned)
    }

    pub(crate) fn check_opening(&self, opening: u64) -> Result<()> {
        if opening == self.opening {
            return Ok(());
        }
        Err(Failure::new(SqlState::IO_ERROR, "the store was opened again meanwhile")
            .with_help("nothing was changed; try again"))
    }
}

impl Loan {
    /// Does the work. After a panic its part counts as broken.
    pub fn run(&mut self, custody: &mut dyn Custody) {
        let _ = catch_unwind(AssertUnwindSafe(|| match &mut self.work {
            Work::Documents { documents, user, asked, outcome } => {
                // No request that is lent out asks who the users are.
                *outcome = asked.take().map(|(request, transfer)| {
                    let users = &Users::from_bytes(&[])?;
                    documents.handle(request, transfer, Caller { user: *user, users, custody })
                });
            }
            Work::Index(index, _) => index.run(),
        }));
    }
}

pub(crate) fn on_loan() -> Failure {
    Failure::new(SqlState::INTERNAL_ERROR, "a part of the store is missing from its engine")
}
