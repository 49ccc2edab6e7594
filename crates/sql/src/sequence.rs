//! The definitions of sequences.

mod calls;

use oubliette_protocol::limits::MAX_NAME_LENGTH;
use oubliette_protocol::{
    Action, Alteration, Column, Failure, Kind, Result, Sequence, SequenceCall, SequenceFunction,
    SqlState, TableSchema, Type,
};
use sqlparser::ast::{self, ObjectName};
use sqlparser::parser::Parser;

use crate::logical::Node;
use crate::names::{self, refuse};
use crate::planner::Planner;
use crate::reader::Reader;
use crate::types::Declared;

/// The options of a sequence, as far as they are given. An inner `None` is `NO` or nothing.
#[derive(Default)]
pub(crate) struct SequenceOptions {
    pub(crate) ty: Option<Type>,
    pub(crate) increment: Option<i64>,
    pub(crate) min: Option<Option<i64>>,
    pub(crate) max: Option<Option<i64>>,
    pub(crate) start: Option<i64>,
    pub(crate) cycle: Option<bool>,
    pub(crate) restart: Option<Option<i64>>,
    pub(crate) name: Option<ObjectName>,
    pub(crate) owner: Option<Option<ObjectName>>,
}

impl SequenceOptions {
    pub(crate) fn read(reader: &mut Reader) -> Result<Self> {
        let mut options = Self::default();
        let number = |reader: &mut Reader, noise| {
            reader.take(noise);
            integer(&reader.read(Parser::parse_number)?)
        };
        let ends = |reader: &Reader| reader.is_at_end() || reader.sees(")") || reader.sees(",");
        while !ends(reader) {
            match () {
                () if reader.take("AS") => {
                    options.ty =
                        Some(Declared::read(&reader.read(Parser::parse_data_type)?)?.column("").ty)
                }
                () if reader.take("INCREMENT") => options.increment = Some(number(reader, "BY")?),
                () if reader.take("START") => options.start = Some(number(reader, "WITH")?),
                () if reader.take("MINVALUE") => options.min = Some(Some(number(reader, "+")?)),
                () if reader.take("MAXVALUE") => options.max = Some(Some(number(reader, "+")?)),
                () if reader.take("NO MINVALUE") => options.min = Some(None),
                () if reader.take("NO MAXVALUE") => options.max = Some(None),
                () if reader.take("CACHE") => _ = number(reader, "+")?,
                () if reader.take("CYCLE") => options.cycle = Some(true),
                () if reader.take("NO CYCLE") => options.cycle = Some(false),
                () if reader.take("RESTART") => {
                    options.restart =
                        Some((!ends(reader)).then(|| number(reader, "WITH")).transpose()?);
                }
                () if reader.take("SEQUENCE NAME") => options.name = Some(reader.name()?),
                () if reader.take("OWNED BY NONE") => options.owner = Some(None),
                () if reader.take("OWNED BY") => options.owner = Some(Some(reader.name()?)),
                () => return Err(reader.unsupported("for a sequence,")),
            }
        }
        Ok(options)
    }

    /// Those that the parser has read, of an identity.
    pub(crate) fn of(options: &[ast::SequenceOptions]) -> Result<Self> {
        let text = String::from_iter(options.iter().map(ToString::to_string));
        Reader::over(text.as_str().into(), Self::read)
    }

    /// What they make of a sequence that is `old`, or of a new one.
    fn applied(&self, old: Option<Sequence>) -> Sequence {
        let ty = self.ty.or(old.map(|it| it.ty)).unwrap_or(Type::BigInt);
        let (increment, [least, greatest]) =
            (self.increment.or(old.map(|it| it.increment)).unwrap_or(1), Sequence::range_of(ty));
        // A bound at the end of its type moves with the type.
        let kept = old.map(|old| {
            let [was_least, was_greatest] = Sequence::range_of(old.ty);
            [
                if old.min == was_least { least } else { old.min },
                if old.max == was_greatest { greatest } else { old.max },
            ]
        });
        let min = self.min.unwrap_or(kept.map(|it| it[0])).unwrap_or(if increment < 0 {
            least
        } else {
            1
        });
        let max = self.max.unwrap_or(kept.map(|it| it[1])).unwrap_or(if increment < 0 {
            -1
        } else {
            greatest
        });
        let start =
            self.start.or(old.map(|it| it.start)).unwrap_or(if increment < 0 { max } else { min });
        Sequence {
            ty,
            start,
            increment,
            min,
            max,
            cycle: self.cycle.or(old.map(|it| it.cycle)).unwrap_or(false),
        }
    }
}

fn integer(number: &ast::Expr) -> Result<i64> {
    number.to_string().parse().map_err(|_| {
        Failure::new(
            SqlState::NUMBER_OUT_OF_RANGE,
            format!("{:.40} is no BIGINT", number.to_string()),
        )
    })
}

impl Planner<'_> {
    pub(crate) fn create_sequence(&mut self, reader: &mut Reader, temporary: bool) -> Result<()> {
        let if_not_exists = reader.take("IF NOT EXISTS");
        let (blank, options) =
            (self.new_relation(&reader.name()?, temporary)?, SequenceOptions::read(reader)?);
        if self.is_made(&blank, if_not_exists) {
            return Ok(());
        }
        let name = self.make_sequence(blank, &options);
        self.set_owner(&name, &options)
    }

    pub(crate) fn alter_sequence(&mut self, reader: &mut Reader) -> Result<()> {
        let if_exists = reader.take("IF EXISTS");
        let Some(sequence) = self.existing(&reader.name()?, if_exists)? else {
            return reader.skip();
        };
        if reader.take("RENAME TO") {
            return self.rename(sequence.expect("sequence")?, reader);
        }
        let options = SequenceOptions::read(reader)?;
        self.change_sequence(sequence.expect("sequence")?, &options)?;
        self.set_owner(&sequence.name, &options)
    }

    /// Makes a sequence for `column` of `table`, and gives its name.
    pub(crate) fn own_sequence(
        &mut self,
        table: &TableSchema,
        column: &mut Column,
        options: SequenceOptions,
    ) -> Result<String> {
        let made = self.actions.statements.iter().filter_map(|step| step.action.schema());
        let is_free =
            |name: &String| self.tables.iter().chain(made.clone()).all(|it| it.name != *name);
        let most = MAX_NAME_LENGTH + if table.temporary { table.prefix().len() } else { 0 };
        let stem = format!("{}_{}", table.name, column.name);
        let mut names = (0..).map(|tries| {
            let suffix = if tries == 0 { "_seq".into() } else { format!("_seq{tries}") };
            format!("{}{suffix}", &stem[..stem.floor_char_boundary(most - suffix.len())])
        });
        let blank = match &options.name {
            Some(name) => self.new_relation(name, table.temporary)?,
            None => {
                let blank = TableSchema::new(names.find(is_free).unwrap_or_default(), Vec::new());
                TableSchema { prefix_len: table.prefix_len, temporary: table.temporary, ..blank }
            }
        };
        let name = self.make_sequence(blank, &SequenceOptions { ty: Some(column.ty), ..options });
        (column.not_null, column.owns) = (true, Some(name.clone()));
        Ok(name)
    }

    fn make_sequence(&mut self, blank: TableSchema, options: &SequenceOptions) -> String {
        let (name, kind) = (blank.name.clone(), Kind::Sequence(options.applied(None)));
        self.add_action_before(Action::Create(
            TableSchema { kind, columns: Sequence::columns(), ..blank }.into(),
        ));
        name
    }

    /// Gives a `sequence` new options, and restarts it if they say so.
    pub(crate) fn change_sequence(
        &mut self,
        sequence: &TableSchema,
        options: &SequenceOptions,
    ) -> Result<()> {
        let mut alteration = Alteration::of(sequence);
        if let Kind::Sequence(old) = &mut alteration.schema.kind {
            *old = options.applied(Some(*old));
        }
        self.add_action_before(Action::Alter(alteration.into()));
        if options.restart.is_some() {
            self.add_action_before(Action::Truncate(vec![sequence.name.clone()]));
        }
        if let Some(Some(next)) = options.restart {
            let outer = std::mem::take(&mut self.parameters);
            let values =
                vec![self.constant(next, Type::BigInt)?, self.constant(false, Type::Boolean)?];
            let call = SequenceCall {
                sequence: sequence.name.clone(),
                column: 0,
                function: SequenceFunction::Set(1),
            };
            let plan = self.project(Node::OneRow, values)?;
            self.add_action(Action::Draw { plan, calls: vec![call], shown: 1 });
            self.parameters = outer;
        }
        Ok(())
    }

    /// `OWNED BY`.
    fn set_owner(&mut self, sequence: &str, options: &SequenceOptions) -> Result<()> {
        let Some(owner) = &options.owner else { return Ok(()) };
        let owner = owner.as_ref().map(|name| {
            let table = ObjectName(name.0[..name.0.len() - 1].to_vec());
            let (table, column) =
                (self.relation(&table)?, ObjectName(name.0[table.0.len()..].to_vec()));
            Ok((table, names::column(table.expect("table")?, names::unqualified(&column)?)?))
        });
        let owner = owner.transpose().map_err(|failure: Failure| failure.at("OWNED BY"))?;
        let owns = |column: &Column| column.owns.as_deref() == Some(sequence);
        for table in self.tables {
            let column = owner.filter(|it| it.0.name == table.name).map(|it| it.1);
            if column.is_some() || table.columns.iter().any(owns) {
                let mut alteration = Alteration::of(table);
                let columns = &mut alteration.schema.columns;
                columns.iter_mut().filter(|it| owns(it)).for_each(|it| it.owns = None);
                let taken = column.and_then(|at| columns[at].owns.replace(sequence.into()));
                refuse(&[(taken.is_some(), "a column that owns two sequences")])?;
                self.add_action(Action::Alter(alteration.into()));
            }
        }
        Ok(())
    }
}
