//! From what a file holds to the columns of its table, and how each is read.

mod conventions;
mod header;
mod nulls;
mod types;

use encoding_rs::Encoding;
use oubliette_protocol::limits::{LEAST_TEXT_WIDTH, MAX_ROW_WIDTH};
use oubliette_protocol::{Column, Failure, Result, SqlState, TableSchema, Type, quote};

use crate::layout::delimiter_name;
use crate::spelling::{Missing, Words};
use crate::survey::Survey;
use crate::tally::Example;
use crate::{Format, ambiguous, malformed};

/// What widths are multiples of, where powers of two would make a row too wide.
const TIGHT_STEP: usize = 1024;

/// How a file becomes rows of a table.
#[non_exhaustive]
pub struct Plan {
    /// The table's columns.
    pub columns: Vec<Column>,
    /// The names of those that the file fills.
    pub names: Vec<String>,
    /// The count of rows, without the header.
    pub rows: u64,
    /// How the file is written, in words.
    pub summary: String,
    /// What a user may not expect of the values, with the flag that changes it.
    pub notes: Vec<String>,
    /// Whether a time without a zone goes into a `TIMESTAMPTZ`.
    pub assumes_utc: bool,
    /// For each column, unless the file lacks it.
    pub(crate) readings: Vec<Option<Reading>>,
    pub(crate) format: Format,
    pub(crate) encoding: &'static Encoding,
    pub(crate) missing: Missing,
}

/// The category of value that a field is read as.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Category {
    Boolean,
    Number,
    Time,
    /// Of a type that is never inferred, and is read as SQL reads it.
    Other,
    #[default]
    Text,
}

/// A field that goes into the table, and how it becomes a value.
#[derive(Default)]
pub(crate) struct Reading {
    pub(crate) field: usize,
    category: Category,
    /// Known from the start if the table exists.
    ty: Option<Type>,
    /// The position in `MARKS` or `ORDERS` of the convention that it is read by.
    pub(crate) way: usize,
    /// Whether a flag or the file says what category it is.
    is_named: bool,
    /// The words that are NULL without quotes, and in quotes.
    pub(crate) nulls: [Words; 2],
    /// Whether `""` is NULL in text too.
    pub(crate) quoted_empty_is_null: bool,
}

impl Plan {
    pub(crate) fn new(mut survey: Survey, table: Option<&[Column]>) -> Result<Self> {
        let fields = match table {
            Some(columns) => survey.match_columns(columns)?,
            None => survey.find_columns()?,
        };
        let mut readings = Vec::new();
        let named = survey.named_categories()?;
        for (at, field) in fields.into_iter().enumerate() {
            let ty = table.map(|columns| columns[at].ty);
            readings.push(field.map(|it| survey.reading(it, ty, named[it])));
        }
        survey.settle_conventions(&mut readings)?;
        readings.iter_mut().flatten().try_for_each(|reading| survey.settle_type(reading))?;
        let columns = survey.columns(&readings, table)?;
        let filled = columns.iter().zip(&readings).filter(|(_, reading)| reading.is_some());
        let names = filled.map(|(column, _)| column.name.clone()).collect();
        let proven = readings.iter().flatten().fold(0, |all, it| all | survey.among_values(it));
        readings.iter_mut().flatten().for_each(|reading| survey.settle_nulls(reading, proven));
        let assumes_utc = readings.iter().flatten().any(|it| {
            let hints = survey.tallies[it.field].time.by[it.way].unwrap_or_default();
            it.ty == Some(Type::Timestamptz) && hints.lacks_zone
        });
        let summary = survey.summary();
        let Survey { rows, format, encoding, missing, header, .. } = survey;
        let notes = header.notes.into_lines();
        Ok(Self {
            columns,
            names,
            rows,
            summary,
            notes,
            assumes_utc,
            readings,
            format,
            encoding,
            missing,
        })
    }
}

impl Survey {
    fn note(&mut self, field: usize, note: impl Into<String>) {
        self.header.notes.on_column(&self.header.names.folded[field], note);
    }

    fn ambiguous(&self, field: usize, value: &Example, choices: &str, help: &str) -> Failure {
        let failure = ambiguous(&value.text, choices, help);
        self.header.place(&self.name, value.line, field, failure)
    }

    /// The fields that have a name or a value. The others are a spreadsheet's margins.
    fn used_fields(&self) -> Vec<usize> {
        let Self { header, tallies, format, .. } = self;
        let is_used = |&field: &usize| {
            !header.names.is_blank(field)
                || tallies[field].longest > 0
                || format.header_rows == Some(0)
        };
        (0..tallies.len()).filter(is_used).collect()
    }

    /// The field for each of a table's columns, unless the file lacks it.
    fn match_columns(&self, columns: &[Column]) -> Result<Vec<Option<usize>>> {
        let Self { name, header, format, .. } = self;
        let fields = match format.header_rows {
            Some(0) if header.delimiter.is_some() => {
                (0..columns.len()).map(|at| (at < header.names.len()).then_some(at)).collect()
            }
            _ => header.names.matched(columns),
        };
        if let Some(field) = self.used_fields().into_iter().find(|it| !fields.contains(&Some(*it)))
        {
            let names: Vec<_> = columns.iter().map(|column| column.name.as_str()).collect();
            let help =
                format!("its columns are {:.400}; see also --header-rows 0", names.join(", "));
            let failure = Failure::new(SqlState::UNDEFINED_COLUMN, "the table has no such column")
                .with_help(help);
            return Err(header.place(name, header.line, field, failure));
        }
        Ok(fields)
    }

    /// What the flags say that each field is.
    fn named_categories(&self) -> Result<Vec<Option<Category>>> {
        let Self { name: file, header, format, .. } = self;
        let mut named = vec![None; header.names.len()];
        let (numbers, texts) = (&format.number_columns, &format.text_columns);
        for (names, category) in [(numbers, Category::Number), (texts, Category::Text)] {
            for name in names {
                let field = header.names.position(name).ok_or_else(|| {
                    let message = format!("{file} has no column {}", quote(name));
                    let help = format!("its columns are {:.400}", header.names.folded.join(", "));
                    Failure::new(SqlState::UNDEFINED_COLUMN, message).with_help(help)
                })?;
                named[field] = Some(category);
            }
        }
        Ok(named)
    }

    fn find_columns(&self) -> Result<Vec<Option<usize>>> {
        let Self { name: file, header, format, .. } = self;
        let fields = self.used_fields();
        if fields.is_empty() {
            return Err(malformed("the file is empty").at(file));
        } else if header.delimiter.is_some() && format.header_rows.is_none() {
            self.check_header()?;
        } else if header.may_be_wrapper && self.rows == 1 && format.text_columns.is_empty() {
            self.check_wrapper()?;
        }
        Ok(fields.into_iter().map(Some).collect())
    }

    fn reading(&mut self, field: usize, ty: Option<Type>, named: Option<Category>) -> Reading {
        let declared = self.types.get(field).copied().filter(|_| named.is_none());
        let is_too_fine = self.tallies[field].time.by[0].is_some_and(|it| it.is_too_fine);
        let declared = declared.filter(|&ty| !(is_too_fine && Category::of(ty) == Category::Time));
        let said = named.or(declared.map(Category::of));
        let ty = ty.or(declared);
        let category = ty.map(Category::of).or(named).unwrap_or_else(|| self.category(field));
        Reading { field, category, ty, is_named: said == Some(category), ..Reading::default() }
    }

    /// The columns, with room for the file's text. The host learns widths, so they are rounded up.
    fn columns(
        &self,
        readings: &[Option<Reading>],
        table: Option<&[Column]>,
    ) -> Result<Vec<Column>> {
        let new = readings.iter().flatten().map(|reading| {
            let ty = reading.ty.unwrap_or(Type::Varchar(0)).with_width(LEAST_TEXT_WIDTH);
            let mut column = Column::new(&self.header.names.folded[reading.field], ty);
            column.is_text = ty.is_text();
            column
        });
        let mut schema = TableSchema::new("file", table.map_or_else(|| new.collect(), Vec::from));
        let longest =
            |at: usize| readings[at].as_ref().map_or(0, |it| self.tallies[it.field].longest);
        for (at, column) in schema.columns.iter_mut().enumerate().filter(|(_, it)| it.ty.is_text())
        {
            column.make_room(longest(at));
        }
        if table.is_none() {
            let is_tight = schema.row_width() > MAX_ROW_WIDTH;
            for (at, column) in schema.columns.iter_mut().enumerate().filter(|_| is_tight) {
                let tight = longest(at).max(1).next_multiple_of(TIGHT_STEP);
                column.ty = column.ty.with_width(tight.min(column.ty.payload_width()) as u16);
            }
            schema.check().map_err(|failure| failure.at(&self.name))?;
        }
        Ok(schema.columns)
    }

    fn summary(&self) -> String {
        let Self { header, encoding, .. } = self;
        let syntax = header.delimiter.map(|it| format!("separated by {}", delimiter_name(it)));
        let start =
            if header.line > 1 { format!(", from line {}", header.line) } else { "".into() };
        format!("{}, {}{start}", encoding.name(), syntax.as_deref().unwrap_or("JSON objects"))
    }
}

impl Category {
    fn of(ty: Type) -> Self {
        match ty {
            Type::Boolean => Self::Boolean,
            Type::Date | Type::Timestamp | Type::Timestamptz => Self::Time,
            Type::Time | Type::Interval | Type::Uuid | Type::Bytea(_) => Self::Other,
            _ if ty.is_number() => Self::Number,
            _ => Self::Text,
        }
    }
}
