//! From what a file holds to the columns of its table, and how each is read.

mod conventions;
mod nulls;
mod types;

use encoding_rs::Encoding;
use oubliette_protocol::limits::MAX_ROW_WIDTH;
use oubliette_protocol::{Column, Failure, Result, SqlState, TableSchema, Type, quote};

use crate::layout::delimiter_name;
use crate::notes::Notes;
use crate::spelling::{MARKS, Missing, ORDERS, Spelling, Spellings, Words, is_truth_letter};
use crate::survey::Survey;
use crate::tally::Tally;
use crate::{DateOrder, DecimalMark, Format, malformed};

/// How a file becomes rows of a table.
#[non_exhaustive]
pub struct Plan {
    /// The table's columns.
    pub columns: Vec<Column>,
    /// The count of rows, without the header.
    pub rows: u64,
    /// How the file is written, in words.
    pub summary: String,
    /// Each choice that could have gone otherwise, with the flag that settles it.
    pub notes: Vec<String>,
    /// For each column, unless the file lacks it.
    pub(crate) readings: Vec<Option<Reading>>,
    pub(crate) format: Format,
    pub(crate) encoding: &'static Encoding,
    pub(crate) missing: Missing,
}

/// How one field becomes a value.
pub(crate) struct Reading {
    pub(crate) field: usize,
    pub(crate) mark: DecimalMark,
    pub(crate) order: DateOrder,
    /// The words that are NULL without quotes, and in quotes.
    pub(crate) nulls: [Words; 2],
    /// Whether `""` is NULL in text too.
    pub(crate) quoted_empty_is_null: bool,
}

/// The sort of value that a field is read as.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sort {
    Boolean,
    Number,
    Time,
    Text,
}

/// A field that goes into the table.
struct Target {
    field: usize,
    sort: Sort,
    /// Known from the start if the table exists.
    ty: Option<Type>,
    /// The position in `MARKS` or `ORDERS` of the convention that it is read by.
    way: usize,
}

struct Planner {
    survey: Survey,
    notes: Notes,
}

impl Plan {
    pub(crate) fn new(mut survey: Survey, table: Option<&[Column]>) -> Result<Self> {
        let mut planner = Planner { notes: std::mem::take(&mut survey.header.notes), survey };
        let mut targets = match table {
            Some(columns) => planner.match_columns(columns)?,
            None => planner.find_columns()?,
        };
        planner.settle_conventions(&mut targets)?;
        for target in targets.iter_mut().flatten() {
            planner.settle_type(target);
        }
        let columns = table.map_or_else(|| planner.new_columns(&targets), |it| Ok(it.to_vec()))?;
        let proven = planner.proven_missing(&targets);
        let readings = targets.iter().map(|it| Some(planner.reading(it.as_ref()?, proven)));
        let readings = readings.collect();
        let summary = planner.summary(&targets);
        let Survey { rows, format, encoding, missing, .. } = planner.survey;
        let notes = planner.notes.into_lines();
        Ok(Self { columns, rows, summary, notes, readings, format, encoding, missing })
    }
}

impl Planner {
    fn note(&mut self, field: usize, note: impl Into<String>) {
        self.notes.on_column(&self.survey.header.names.folded[field], note);
    }

    /// The fields that have a name or a value. The others are a spreadsheet's margins.
    fn used_fields(&self) -> Vec<usize> {
        let Survey { header, tallies, format, .. } = &self.survey;
        let is_used = |&field: &usize| {
            !header.names.is_blank(field)
                || tallies[field].longest > 0
                || format.header_rows == Some(0)
        };
        (0..tallies.len()).filter(is_used).collect()
    }

    fn match_columns(&self, columns: &[Column]) -> Result<Vec<Option<Target>>> {
        let Survey { name, header, format, .. } = &self.survey;
        let fields = match format.header_rows {
            Some(0) if header.delimiter.is_some() => {
                (0..columns.len()).map(|at| (at < header.names.len()).then_some(at)).collect()
            }
            _ => header.names.matched(columns),
        };
        if let Some(field) = self.used_fields().into_iter().find(|it| !fields.contains(&Some(*it)))
        {
            let names: Vec<_> = columns.iter().map(|column| column.name.as_str()).collect();
            let failure = Failure::new(SqlState::UNDEFINED_COLUMN, "the table has no such column")
                .with_help(format!("its columns are {:.400}", names.join(", ")));
            return Err(match header.delimiter {
                Some(_) => header.place(name, header.line, field, failure),
                None => failure.at(format_args!("{name}, key {:?}", header.names.written[field])),
            });
        }
        let target = |(field, column): (Option<usize>, &Column)| {
            Some(Target { field: field?, sort: Sort::of(column.ty), ty: Some(column.ty), way: 0 })
        };
        Ok(fields.into_iter().zip(columns).map(target).collect())
    }

    fn find_columns(&mut self) -> Result<Vec<Option<Target>>> {
        let Survey { name: file, header, format, .. } = &self.survey;
        let find = |name: &String| {
            header.names.position(name).ok_or_else(|| {
                Failure::new(
                    SqlState::UNDEFINED_COLUMN,
                    format!("{file} has no column {}", quote(name)),
                )
                .with_help(format!("its columns are {:.400}", header.names.folded.join(", ")))
            })
        };
        let text_fields = format.text_columns.iter().map(find).collect::<Result<Vec<_>>>()?;
        let fields = self.used_fields();
        if fields.is_empty() {
            return Err(malformed("the file is empty").at(file));
        }
        self.note_names(&fields);
        let mut target = |field| {
            let sort = if text_fields.contains(&field) { Sort::Text } else { self.sort(field) };
            Some(Target { field, sort, ty: None, way: 0 })
        };
        Ok(fields.into_iter().map(&mut target).collect())
    }

    fn note_names(&mut self, fields: &[usize]) {
        let Survey { header, format, tallies, .. } = &self.survey;
        if format.header_rows == Some(0) {
            return;
        }
        let names = &header.names;
        for &field in fields.iter().filter(|&&field| names.is_changed(field)) {
            let mut note =
                "named so because the name in the file is blank, repeated or too long".to_owned();
            if header.delimiter.is_some() {
                note += "; if the names go on in the next row, pass --header-rows 2";
            }
            self.notes.on_column(&names.folded[field], note);
        }
        let mut spellings = Spellings::default();
        let is_value = |(name, tally): &(&String, &Tally)| match is_truth_letter(name.trim()) {
            true => tally.booleans.count > 0,
            false => !matches!(spellings.read(name), Spelling::Other),
        };
        if let (None, Some(_), Some((name, _))) =
            (format.header_rows, header.delimiter, names.written.iter().zip(tallies).find(is_value))
        {
            self.notes.on_file(format!(
                "line {} is read as the header, though {} looks like a value; \
                 if the file has no header, pass --header-rows 0",
                header.line,
                quote(name)
            ));
        }
    }

    fn new_columns(&self, targets: &[Option<Target>]) -> Result<Vec<Column>> {
        let Survey { name, header, tallies, .. } = &self.survey;
        let columns = |is_tight| {
            let column = |&Target { field, ty, .. }: &Target| {
                let text = || types::text_type(tallies[field].longest, is_tight);
                Column::new(&header.names.folded[field], ty.unwrap_or_else(text))
            };
            TableSchema::new("file", targets.iter().flatten().map(column).collect())
        };
        let schema = columns(columns(false).row_width() > MAX_ROW_WIDTH);
        schema.check().map_err(|failure| failure.at(name))?;
        Ok(schema.columns)
    }

    fn reading(&mut self, target: &Target, proven: Words) -> Reading {
        let Format { decimal, date_order, .. } = self.survey.format;
        Reading {
            field: target.field,
            mark: decimal.unwrap_or(MARKS[target.way]),
            order: date_order.unwrap_or(ORDERS[target.way]),
            nulls: self.nulls(target, proven),
            quoted_empty_is_null: self.quoted_empty_is_null(target),
        }
    }

    fn summary(&self, targets: &[Option<Target>]) -> String {
        let Survey { header, encoding, tallies, format, .. } = &self.survey;
        let mut facts = vec![encoding.name().to_owned()];
        facts.push(header.delimiter.map_or("JSON objects".to_owned(), |delimiter| {
            format!("separated by {}", delimiter_name(delimiter))
        }));
        if header.line > 1 {
            facts.push(format!("from line {}", header.line));
        }
        for &Target { field, sort, way, .. } in targets.iter().flatten() {
            let has_order = tallies[field].time.by[way].is_some_and(|it| it.has_open_order);
            let fact = match sort {
                Sort::Number if way == 1 => "decimal commas",
                Sort::Time if has_order && format.date_order.is_none() => {
                    ["days before months", "months before days"][way]
                }
                _ => continue,
            };
            if !facts.iter().any(|known| known == fact) {
                facts.push(fact.to_owned());
            }
        }
        facts.join(", ")
    }
}

impl Sort {
    fn of(ty: Type) -> Self {
        match ty {
            Type::Boolean => Self::Boolean,
            Type::Date | Type::Timestamp => Self::Time,
            _ if ty.is_number() => Self::Number,
            _ => Self::Text,
        }
    }
}
