//! A result that is read in parts, by `FETCH` or through a portal.
//!
//! It has been fetched whole from the store, so the host sees nothing of the client's pace.

use std::cell::RefCell;
use std::rc::Rc;

use oubliette::Value;
use oubliette_protocol::SqlState;

use super::fault::{Fault, Result};
use super::results::{Field, ResultSet};

#[derive(Clone)]
pub struct Cursor(Rc<RefCell<Open>>);

struct Open {
    result: ResultSet,
    /// How many rows have been taken.
    place: u64,
}

impl Cursor {
    pub fn new(result: ResultSet) -> Self {
        Self(Rc::new(RefCell::new(Open { result, place: 0 })))
    }

    pub fn fields(&self) -> Vec<Field> {
        self.0.borrow().result.fields.clone()
    }

    /// The next rows, which are taken as they are read.
    pub fn next_rows(&self, count: u64) -> ResultSet {
        let size = self.0.borrow().result.size.first(count);
        let count = usize::try_from(count).unwrap_or(usize::MAX);
        ResultSet { fields: self.fields(), rows: Box::new(self.clone().take(count)), size }
    }

    /// So many rows from the one with the number `first`, which counts from here unless it
    /// `is_absolute`.
    pub fn fetch(&self, first: u64, is_absolute: bool, count: u64) -> Result<ResultSet> {
        let place = self.0.borrow().place;
        let before = if is_absolute { first.checked_sub(place + 1) } else { first.checked_sub(1) };
        match before.filter(|_| count > 0) {
            Some(0) => {}
            Some(before) => _ = self.next_rows(before).skip()?,
            None if place == 0 => return Ok(self.next_rows(0)),
            None => {
                let message = "cursor can only scan forward";
                return Err(Fault::new(SqlState::NOT_IN_PREREQUISITE_STATE, message));
            }
        }
        Ok(self.next_rows(count))
    }
}

impl Iterator for Cursor {
    type Item = Result<Vec<Value>>;

    fn next(&mut self) -> Option<Self::Item> {
        let open = &mut *self.0.borrow_mut();
        open.result.rows.next().inspect(|_| open.place += 1)
    }
}
