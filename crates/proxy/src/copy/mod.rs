//! `COPY FROM STDIN` and `COPY TO STDOUT`.
//!
//! The store is never spoken to at the client's pace: rows come in whole before any is sent on, and a
//! result is fetched whole before any row goes out.

mod read;
mod style;
mod write;

use oubliette::internal::Load;
use oubliette_protocol::Failure;
use oubliette_sql::{CopyDirection, CopyStatement};
use pgwire::messages::copy::{CopyDone, CopyInResponse, CopyOutResponse};

use super::command::{Command, Kind, completion};
use super::database::{Answer, Arguments, Database};
use super::fault::{Fault, Result};
use super::wire::{Reply, Wire};
use read::Reader;
use style::{Layout, Style};

pub struct Transfer {
    direction: CopyDirection,
    style: Style,
}

impl Transfer {
    pub fn new(CopyStatement { direction, options }: CopyStatement) -> Result<Self> {
        Ok(Self { direction, style: Style::new(&options)? })
    }

    /// What gives the rows, unless the client does.
    pub fn query(&self) -> Option<&str> {
        if let CopyDirection::Out(query) = &self.direction { Some(query) } else { None }
    }

    /// Moves the rows, and tells the client how many there were.
    pub fn run(&self, database: &mut Database, wire: &mut Wire<'_>) -> Result<()> {
        match &self.direction {
            CopyDirection::Out(query) => self.send(query, database, wire),
            CopyDirection::In { table, columns } => {
                let mut load = Load::begin(&mut database.store, table, columns)?;
                let place = |fault: Fault| fault.map(|it| it.at(format_args!("COPY {table}")));
                self.receive(&mut load, wire).map_err(place)?;
                wire.complete(completion("COPY", load.finish()?))
            }
        }
    }

    fn receive(&self, load: &mut Load<'_>, wire: &mut Wire<'_>) -> Result<()> {
        let columns = load.columns();
        let (format, count, formats) = self.formats(columns.len());
        wire.send(Reply::CopyInResponse(CopyInResponse::new(format, count, formats)))?;
        Reader::new(wire, &self.style, &columns).each_row(|row| Ok(load.push(row)?))
    }

    fn send(&self, query: &str, database: &mut Database, wire: &mut Wire<'_>) -> Result<()> {
        let Answer::Rows(result) = database.run(&read_query(query)?, Arguments::NONE)? else {
            return Err(not_a_query());
        };
        let (format, count, formats) = self.formats(result.fields.len());
        wire.send(Reply::CopyOutResponse(CopyOutResponse::new(format, count, formats)))?;
        let style = self.style.clone();
        wire.defer(result.size, move |wire| {
            let count = write::result(result, &style, wire)?;
            wire.send(Reply::CopyDone(CopyDone::new()))?;
            wire.complete(completion("COPY", count))
        })
    }

    fn formats(&self, columns: usize) -> (i8, i16, Vec<i16>) {
        let binary = self.style.layout == Layout::Binary;
        (binary.into(), columns as i16, vec![binary.into(); columns])
    }
}

/// Reads what stands in the parentheses of a `COPY`, or follows `DECLARE`.
pub fn read_query(text: &str) -> Result<Command> {
    let command = Command::read(text)?;
    if matches!(command.kind, Kind::Query | Kind::Catalog) {
        Ok(command)
    } else {
        Err(not_a_query())
    }
}

fn not_a_query() -> Fault {
    Failure::unsupported("COPY or DECLARE of anything but a table or a query").into()
}
