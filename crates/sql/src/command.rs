//! The statements about the catalog that are read here, and not whole by the parser.

use oubliette_protocol::{
    Action, Failure, Kind, PUBLIC, Result, Sequence, SqlState, TableSchema, quote,
};

use crate::names::fold;
use crate::planner::Planner;
use crate::reader::Reader;
use crate::{Text, Words};

type Command = fn(&mut Planner, &mut Reader) -> Result<()>;

/// How each starts, and what plans the rest of it.
const COMMANDS: [(&str, Command); 25] = [
    ("ALTER TABLE", |planner, reader| planner.alter_table(reader)),
    ("ALTER VIEW", |planner, reader| planner.alter_table(reader)),
    ("ALTER INDEX", |planner, reader| planner.alter_index(reader)),
    ("ALTER SEQUENCE", |planner, reader| planner.alter_sequence(reader)),
    ("CREATE SEQUENCE", |planner, reader| planner.create_sequence(reader, false)),
    ("CREATE TEMP SEQUENCE", |planner, reader| planner.create_sequence(reader, true)),
    ("CREATE TEMPORARY SEQUENCE", |planner, reader| planner.create_sequence(reader, true)),
    ("CREATE SCHEMA", |planner, reader| planner.create_schema(reader)),
    ("CREATE VIEW", |planner, reader| planner.create_view(reader, false, false)),
    ("CREATE TEMP VIEW", |planner, reader| planner.create_view(reader, false, true)),
    ("CREATE TEMPORARY VIEW", |planner, reader| planner.create_view(reader, false, true)),
    ("CREATE OR REPLACE VIEW", |planner, reader| planner.create_view(reader, true, false)),
    ("CREATE OR REPLACE TEMP VIEW", |planner, reader| planner.create_view(reader, true, true)),
    ("CREATE OR REPLACE TEMPORARY VIEW", |planner, reader| planner.create_view(reader, true, true)),
    ("DROP TABLE", |planner, reader| planner.drop(reader, "table")),
    ("DROP VIEW", |planner, reader| planner.drop(reader, "view")),
    ("DROP SEQUENCE", |planner, reader| planner.drop(reader, "sequence")),
    ("DROP SCHEMA", |planner, reader| planner.drop_schemas(reader)),
    ("DROP INDEX", |planner, reader| planner.drop_indexes(reader)),
    ("TRUNCATE", |planner, reader| planner.truncate(reader)),
    ("SET CONSTRAINTS", |planner, reader| planner.set_constraints(reader)),
    ("LOCK", |planner, reader| planner.lock(reader)),
    ("VACUUM", |planner, reader| planner.vacuum(reader)),
    ("ANALYZE", |planner, reader| planner.vacuum(reader)),
    ("ANALYSE", |planner, reader| planner.vacuum(reader)),
];

/// What `text` starts with, and what plans the rest, if it is such a statement.
pub(crate) fn command(text: Text<'_>) -> Result<Option<(&'static str, Command)>> {
    let (first, _) = text.first_word();
    let opens =
        |phrase: &str| phrase.split(' ').next().is_some_and(|it| it.eq_ignore_ascii_case(first));
    if !COMMANDS.iter().any(|(phrase, _)| opens(phrase)) {
        return Ok(None);
    }
    let words = Words::new(text)?;
    Ok(COMMANDS.into_iter().find(|(phrase, _)| words.sees(phrase)))
}

impl<'a> Planner<'a> {
    fn create_schema(&mut self, reader: &mut Reader) -> Result<()> {
        let if_not_exists = reader.take("IF NOT EXISTS");
        let name = fold(&reader.ident()?)?.into_owned();
        // Every relation has columns, and these stay empty.
        let schema = TableSchema {
            kind: Kind::Namespace,
            ..TableSchema::new(format!("{name}."), Sequence::columns())
        };
        if !reader.is_at_end() {
            return Err(reader.unsupported("CREATE SCHEMA with"));
        } else if name.starts_with("pg_") || name == "information_schema" {
            return Err(Failure::new(
                SqlState::RESERVED_NAME,
                format!("the name {name:?} is reserved"),
            ));
        } else if name == PUBLIC && !if_not_exists {
            return Err(Failure::new(
                SqlState::DUPLICATE_SCHEMA,
                "schema \"public\" already exists",
            ));
        } else if name != PUBLIC && !self.is_made(&schema, if_not_exists) {
            self.add_action(Action::Create(schema.into()));
        }
        Ok(())
    }

    fn drop(&mut self, reader: &mut Reader, noun: &str) -> Result<()> {
        let (if_exists, mut names) = (reader.take("IF EXISTS"), Vec::new());
        let (given, cascade) = (reader.list(Reader::name)?, reader.cascades());
        reader.finish()?;
        for name in given {
            if let Some(table) = self.existing(&name, if_exists)? {
                names.push(table.expect(noun)?.name.clone());
            }
        }
        self.add_action(Action::Drop { names, cascade });
        Ok(())
    }

    fn drop_schemas(&mut self, reader: &mut Reader) -> Result<()> {
        let (if_exists, mut names) = (reader.take("IF EXISTS"), Vec::new());
        for ident in reader.list(Reader::ident)? {
            let name = fold(&ident)?;
            let prefix = format!("{name}.");
            if self.tables.iter().any(|it| it.kind == Kind::Namespace && it.name == prefix) {
                names.push(prefix);
            } else if name == PUBLIC {
                return Err(Failure::unsupported("dropping the schema public"));
            } else if !if_exists {
                let message = format!("schema {} does not exist", quote(&name));
                return Err(Failure::new(SqlState::UNDEFINED_SCHEMA, message));
            }
        }
        self.add_action(Action::Drop { names, cascade: reader.cascades() });
        Ok(())
    }

    /// The tables of a list, each of which may have `ONLY` before it.
    fn tables_listed(&self, reader: &mut Reader) -> Result<Vec<&'a TableSchema>> {
        reader.take("TABLE");
        reader.list(|reader| {
            reader.take("ONLY");
            self.relation(&reader.name()?)
        })
    }

    fn truncate(&mut self, reader: &mut Reader) -> Result<()> {
        let mut tables = self.tables_listed(reader)?;
        let restarts = !reader.take("CONTINUE IDENTITY") && reader.take("RESTART IDENTITY");
        let (cascade, mut names, mut next) = (reader.cascades(), Vec::new(), 0);
        while let Some(&table) = tables.get(next) {
            next += 1;
            if !names.contains(&table.expect("table")?.name) {
                names.push(table.name.clone());
                names.extend(
                    table.columns.iter().filter_map(|it| it.owns.clone()).filter(|_| restarts),
                );
                tables.extend(table.referrers(self.tables).map(|it| it.0).filter(|_| cascade));
            }
        }
        self.add_action(Action::Truncate(names));
        Ok(())
    }

    fn set_constraints(&mut self, reader: &mut Reader) -> Result<()> {
        let name =
            |reader: &mut Reader| Ok(fold(crate::path::parts(&reader.name()?)?.1)?.into_owned());
        let names = if reader.take("ALL") { Vec::new() } else { reader.list(name)? };
        let deferred = !reader.take("IMMEDIATE") && reader.expect("DEFERRED").map(|()| true)?;
        self.add_action(Action::SetConstraints { names, deferred });
        Ok(())
    }

    /// Whatever its mode, a lock holds the whole store.
    fn lock(&mut self, reader: &mut Reader) -> Result<()> {
        self.tables_listed(reader)?;
        if reader.take("IN") {
            while ["ACCESS", "ROW", "SHARE", "UPDATE", "EXCLUSIVE"].iter().any(|it| reader.take(it))
            {
            }
            reader.expect("MODE")?;
        }
        reader.take("NOWAIT");
        self.locks = true;
        Ok(())
    }

    /// `VACUUM` or `ANALYZE`. Tables give back their room and renew their statistics by themselves.
    fn vacuum(&mut self, reader: &mut Reader) -> Result<()> {
        let skip_list = |reader: &mut Reader| {
            if reader.take("(") {
                while !reader.take(")") && !reader.is_at_end() {
                    reader.read(|parser| Ok(parser.next_token()))?;
                }
            }
            Ok(())
        };
        skip_list(reader)?;
        while ["FULL", "FREEZE", "VERBOSE", "ANALYZE", "ANALYSE"].iter().any(|it| reader.take(it)) {
        }
        if !reader.is_at_end() {
            reader.list(|reader| self.relation(&reader.name()?).and_then(|_| skip_list(reader)))?;
        }
        Ok(())
    }
}
