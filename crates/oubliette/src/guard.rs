//! A transaction that is rolled back unless it is committed.

use std::ops::{Deref, DerefMut};

use crate::{Result, Store, TransactionState};

/// Nested guards share it, since a name stands for the innermost savepoint that has it.
const SAVEPOINT: &str = "\"nested transaction\"";

/// An open transaction, through which its [`Store`] is used. Dropping it rolls it back.
#[derive(Debug)]
#[must_use = "a transaction is rolled back when it is dropped"]
pub struct Transaction<'a> {
    store: &'a mut Store,
    is_nested: bool,
    has_ended: bool,
}

impl Store {
    /// Begins a transaction, or inside one makes a savepoint.
    ///
    /// ```
    /// let mut store = oubliette::Store::in_memory()?;
    /// store.execute("CREATE TABLE visits (patient INT)", &[])?;
    /// let mut transaction = store.transaction()?;
    /// transaction.execute("INSERT INTO visits VALUES (7)", &[])?;
    /// transaction.commit()?;
    /// # Ok::<(), oubliette::Error>(())
    /// ```
    ///
    /// # Leakage
    /// That it began, and how it ended.
    pub fn transaction(&mut self) -> Result<Transaction<'_>> {
        let is_nested = self.transaction_state() != TransactionState::Idle;
        self.execute(
            &if is_nested { format!("SAVEPOINT {SAVEPOINT}") } else { "BEGIN".into() },
            &[],
        )?;
        Ok(Transaction { store: self, is_nested, has_ended: false })
    }
}

impl Transaction<'_> {
    /// Makes its changes durable, or if it is nested, part of the transaction around it.
    ///
    /// # Errors
    /// If a statement in it has failed, or a deferred constraint does not hold. It is then rolled back.
    pub fn commit(mut self) -> Result<()> {
        let release = format!("RELEASE {SAVEPOINT}");
        self.store.execute(if self.is_nested { &release } else { "COMMIT" }, &[])?;
        self.has_ended = true;
        Ok(())
    }

    /// Undoes its changes, and unlike a drop tells whether that worked.
    pub fn rollback(mut self) -> Result<()> {
        self.undo()
    }

    fn undo(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.has_ended, true) {
            Ok(())
        } else if self.is_nested {
            self.store.execute(&format!("ROLLBACK TO {SAVEPOINT}"), &[])?;
            self.store.execute(&format!("RELEASE {SAVEPOINT}"), &[]).map(drop)
        } else {
            self.store.execute("ROLLBACK", &[]).map(drop)
        }
    }
}

impl Deref for Transaction<'_> {
    type Target = Store;

    fn deref(&self) -> &Store {
        self.store
    }
}

impl DerefMut for Transaction<'_> {
    fn deref_mut(&mut self) -> &mut Store {
        self.store
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        // If this fails, the whole transaction has failed, and commits nothing.
        let _ = self.undo();
    }
}
