//! The `import` command.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueEnum};
use indicatif::ProgressBar;
use oubliette::{DateOrder, DecimalMark, FileFormat, Import, ImportProgress, Imported};

use crate::connection::Connection;
use crate::failure::{Failure, Result, tell};
use crate::output::{counted, printable};
use crate::{progress, status};

const EXAMPLES: &str = "\
Example:
  oubliette import clinic visits.csv --index patient_id
  oubliette import clinic labs.xlsx --sheet March
  bunzip2 < labs.csv.bz2 | oubliette import clinic - --table labs --date-order dmy";

#[derive(Subcommand)]
pub enum Command {
    /// Add the rows of a CSV, JSON, xlsx or Parquet file to a table, creating it if need be
    #[command(after_help = EXAMPLES)]
    Import {
        #[command(flatten)]
        store: Connection,
        #[command(flatten)]
        import: Box<Arguments>,
    },
}

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// The file, or - for standard input
    file: PathBuf,
    /// The table [default: named after the file]
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// Build an index on this column; may be repeated
    #[arg(long, value_name = "COLUMN")]
    index: Vec<String>,
    /// Check the file and show what was inferred, but change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: Flags,
}

#[derive(Args)]
#[group(skip)]
#[command(next_help_heading = "Where the file does not settle it")]
struct Flags {
    /// The sheet of a workbook
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The encoding, such as utf-8, utf-16, windows-1252, latin2 or shift_jis
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// What separates fields: one character, or comma, semicolon, tab, pipe or space
    #[arg(long, value_name = "CHARACTER", value_parser = delimiter)]
    delimiter: Option<char>,
    /// Whether double quotes can enclose a field, or are just text
    #[arg(long, value_enum, value_name = "QUOTE")]
    quote: Option<Quote>,
    /// The character that makes text of the quote or delimiter after it, such as '\'
    #[arg(long, value_name = "CHARACTER")]
    escape: Option<char>,
    /// Leave out the lines that start with this character
    #[arg(long, value_name = "CHARACTER")]
    comment: Option<char>,
    /// Fill a row that lacks its last fields with NULLs
    #[arg(long)]
    short_rows: bool,
    /// The number of lines above the header
    #[arg(long, value_name = "LINES")]
    skip: Option<u64>,
    /// The number of rows to leave out at the end, such as totals; 0 keeps a total
    #[arg(long, value_name = "ROWS")]
    skip_last: Option<u64>,
    /// Keep a row that looks like a total, above those that --skip-last leaves out
    #[arg(long)]
    keep_total: bool,
    /// The number of rows that name the columns; 0 if there is no header
    #[arg(long, value_name = "ROWS")]
    header_rows: Option<u8>,
    /// Whether a row without values is a row of NULLs
    #[arg(long, value_enum, value_name = "FATE")]
    empty_rows: Option<EmptyRows>,
    /// The decimal mark
    #[arg(long, value_enum, value_name = "MARK")]
    decimal: Option<Mark>,
    /// The order of day, month and year in a date such as 03/04/20
    #[arg(long, value_enum, value_name = "ORDER")]
    date_order: Option<Order>,
    /// The earliest year that two digits can mean
    #[arg(long, value_name = "YEAR")]
    first_year: Option<u16>,
    /// What a TIMESTAMP or DATE column does with an offset such as +02:00
    #[arg(long, value_enum, value_name = "FATE")]
    offsets: Option<Offsets>,
    /// A word that is NULL in every column, in place of the usual ones; may be repeated; '' for none
    #[arg(long, value_name = "WORD", allow_hyphen_values = true)]
    null: Vec<String>,
    /// Make this column of a new table text, whatever it looks like; may be repeated
    #[arg(long, value_name = "COLUMN")]
    text: Vec<String>,
    /// Read this column as numbers, though they look like codes; may be repeated
    #[arg(long, value_name = "COLUMN")]
    number: Vec<String>,
    /// Whether the apostrophe that `export` puts before a formula is part of the text
    #[arg(long, value_enum, value_name = "FATE")]
    apostrophes: Option<Apostrophes>,
    /// Drop the spaces around text that has no quotes
    #[arg(long)]
    trim: bool,
    /// Read "12", "NA" and "" as if they had no quotes
    #[arg(long)]
    ignore_quotes: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum EmptyRows {
    Keep,
    Skip,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Quote {
    None,
    #[value(alias = "\"")]
    Double,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Apostrophes {
    Keep,
    Drop,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Offsets {
    Drop,
    Utc,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mark {
    #[value(alias = ".")]
    Point,
    #[value(alias = ",")]
    Comma,
}

#[derive(Clone, Copy, ValueEnum)]
enum Order {
    Dmy,
    Mdy,
    Ymd,
}

fn delimiter(text: &str) -> std::result::Result<char, &'static str> {
    Ok(match text {
        "comma" => ',',
        "semicolon" => ';',
        "tab" | "\\t" => '\t',
        "pipe" => '|',
        "space" => ' ',
        _ => text.parse().or(Err("give one character, or comma, semicolon, tab, pipe or space"))?,
    })
}

impl From<Flags> for FileFormat {
    fn from(flags: Flags) -> Self {
        let mut format = Self::default();
        format.sheet = flags.sheet;
        format.encoding = flags.encoding;
        format.delimiter = flags.delimiter;
        format.quotes = flags.quote.map(|quote| quote == Quote::Double);
        format.escape = flags.escape;
        format.comment = flags.comment;
        format.short_rows = flags.short_rows;
        format.skip = flags.skip;
        format.skip_last = flags.skip_last.unwrap_or(0);
        format.keep_total = flags.keep_total || flags.skip_last == Some(0);
        format.header_rows = flags.header_rows;
        format.keep_empty_rows = flags.empty_rows.map(|fate| fate == EmptyRows::Keep);
        format.decimal = flags.decimal.map(|mark| match mark {
            Mark::Point => DecimalMark::Point,
            Mark::Comma => DecimalMark::Comma,
        });
        format.date_order = flags.date_order.map(|order| match order {
            Order::Dmy => DateOrder::DayFirst,
            Order::Mdy => DateOrder::MonthFirst,
            Order::Ymd => DateOrder::YearFirst,
        });
        format.first_year = flags.first_year;
        format.drop_offsets = flags.offsets.map(|fate| fate == Offsets::Drop);
        format.nulls = Some(flags.null).filter(|words| !words.is_empty());
        format.text_columns = flags.text;
        format.number_columns = flags.number;
        format.drop_apostrophes = flags.apostrophes.map(|fate| fate == Apostrophes::Drop);
        format.trim = flags.trim;
        format.ignore_quotes = flags.ignore_quotes;
        format
    }
}

pub fn run(Command::Import { store, import }: Command) -> Result<()> {
    let Arguments { file, table, index, dry_run, format } = *import;
    let bar = progress::reading();
    let import = match (file == Path::new("-"), &table) {
        (false, _) => Import::new(file),
        (true, Some(_)) => read_standard_input()?,
        (true, None) => {
            return Err(Failure::Usage("name the table for standard input with --table".into()));
        }
    };
    let import = table.into_iter().fold(import, Import::table);
    let import = index.into_iter().fold(import, Import::index).format(format.into());
    store.open(|store| {
        let imported = store.import(import.dry_run(dry_run).on_progress(|done| show(&bar, done)));
        bar.finish_and_clear();
        report(&imported?, dry_run)
    })
}

/// This comes before the store is opened, since what writes to the pipe may hold the same store.
fn read_standard_input<'a>() -> Result<Import<'a>> {
    let bar = match io::stdin().is_terminal() {
        true => ProgressBar::hidden(),
        false => progress::bar("{spinner} reading {bytes}"),
    };
    let import = Import::from_stream("standard input", bar.wrap_read(io::stdin().lock()));
    bar.finish_and_clear();
    Ok(import?)
}

fn report(imported: &Imported, dry_run: bool) -> Result<()> {
    for note in &imported.notes {
        tell(format_args!("note: {}", printable(note)));
    }
    let verb = if dry_run { "Would import" } else { "Imported" };
    let (rows, new) = (counted(imported.rows, "row"), if imported.created { "new " } else { "" });
    tell(format_args!("{verb} {rows} into the {new}table {}.", printable(&imported.table)));
    tell(format_args!("Columns: {}", printable(&imported.names.join(", "))));
    if dry_run {
        tell(format_args!("The file is {}.", imported.format));
        status::columns(&mut io::stdout().lock(), &imported.columns)?;
    }
    Ok(())
}

fn show(bar: &ProgressBar, progress: ImportProgress) {
    if let ImportProgress::Reading { done, total, .. } = progress {
        bar.set_length(total);
        bar.set_position(done);
    } else {
        progress::saving(bar);
    }
}
