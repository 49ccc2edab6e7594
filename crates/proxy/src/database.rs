//! Where a session's statements go: to the store, the catalog or the settings.

use oubliette::internal::Backlog;
use oubliette::{Column, Outcome, Prepared, Store, Type, Value, internal};

use super::catalog::{self, Ty};
use super::command::{Command, Kind};
use super::copy::read_query;
use super::fault::Result;
use super::results::{Field, FieldType, ResultSet};
use super::settings::Settings;
use super::values::{ANY_TEXT, Oid};

pub struct Database {
    pub store: Store,
    pub login: Login,
}

/// Who a client is, as far as it can ask.
pub struct Login {
    pub user: String,
    pub database: String,
    /// What stands for the number of the server's process.
    pub process: i32,
}

pub enum Answer {
    Rows(ResultSet),
    Changed(u64),
}

/// What a statement takes and gives.
#[derive(Clone)]
pub struct Signature {
    pub parameters: Vec<Oid>,
    pub fields: Option<Vec<Field>>,
    pub prepared: Option<Prepared>,
}

/// The values of a statement's parameters, and what fixes their types, if anything does.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub prepared: Option<&'a Prepared>,
    pub types: &'a [Oid],
    pub values: &'a [Value],
}

impl Arguments<'_> {
    pub const NONE: Self = Self { prepared: None, types: &[], values: &[] };
}

impl Database {
    /// The signature of a statement whose first parameters are of the `declared` types.
    pub fn signature(&mut self, command: &Command, declared: &[Oid]) -> Result<Signature> {
        let types: Vec<_> = declared.iter().map(|oid| oid.parameter_type()).collect();
        let bare = |fields| Ok(Signature { parameters: declared.to_vec(), fields, prepared: None });
        let mut prepared = match &command.kind {
            Kind::Query | Kind::Change | Kind::Define | Kind::Report => {
                self.store.prepare_typed(&command.text, &types)?
            }
            Kind::Catalog => {
                let query = catalog::Query::new(&command.text, declared)?;
                let (parameters, fields) = (query.parameters(), Some(query.fields()));
                return Ok(Signature { parameters, fields, prepared: None });
            }
            Kind::Copy(transfer) if let Some(query) = transfer.query() => {
                return self.signature(&read_query(query)?, &[]).and(bare(None));
            }
            Kind::Show(name) => return bare(Some(setting(name))),
            _ => return bare(None),
        };
        internal::declare_texts(
            &mut prepared,
            declared.iter().map(|it| *it == Oid::TEXT).collect(),
        );
        let oid = |(at, inferred): (usize, &Type)| {
            let declared = declared.get(at).copied().filter(|oid| !oid.is_open());
            declared.unwrap_or(Oid::of_parameter(*inferred))
        };
        let parameters = prepared.parameters().iter().enumerate().map(oid).collect();
        let fields = Some(Field::all(prepared.columns())).filter(|fields| !fields.is_empty());
        Ok(Signature { parameters, fields, prepared: Some(prepared) })
    }

    pub fn run(&mut self, command: &Command, arguments: Arguments<'_>) -> Result<Answer> {
        let Arguments { prepared, types, values } = arguments;
        let settings = Settings::of(&self.store);
        let check_styles =
            |columns: &[Column]| columns.iter().try_for_each(|it| settings.check_style(it.ty));
        let has_other_style =
            [Type::Interval, Type::Bytea].iter().any(|ty| settings.check_style(*ty).is_err());
        if has_other_style && matches!(command.kind, Kind::Change) {
            // Afterwards, the write might have been committed.
            let described =
                prepared.cloned().map_or_else(|| self.store.prepare(&command.text), Ok)?;
            check_styles(described.columns())?;
        }
        let outcome = match (&command.kind, prepared) {
            (Kind::Show(name), _) => {
                let value = settings.get(name).into();
                let rows = Box::new([Ok(vec![value])].into_iter());
                return Ok(Answer::Rows(ResultSet {
                    fields: setting(name),
                    rows,
                    size: Backlog::LINE,
                }));
            }
            (Kind::Catalog, _) => {
                internal::note_query(&mut self.store)?;
                let query = catalog::Query::new(&command.text, types)?;
                return query.run(values, &mut self.store, &self.login).map(Answer::Rows);
            }
            (_, Some(prepared)) => self.store.run(prepared, values)?,
            (_, None) => self.store.execute(&command.text, values)?,
        };
        Ok(match outcome {
            Outcome::Rows(rows) => {
                check_styles(&rows.columns())?;
                let fields = Field::all(&rows.columns());
                Answer::Rows(ResultSet {
                    fields,
                    size: internal::backlog(&rows, &command.text),
                    rows: Box::new(rows.into_owned().map(|row| Ok(row?))),
                })
            }
            Outcome::Changed(count) => Answer::Changed(count),
            _ => Answer::Changed(0),
        })
    }

    /// Fails unless each of the `names` is a valid `regclass`, or another such type.
    pub fn check_exist(&mut self, ty: Ty, names: &[String]) -> Result<()> {
        catalog::check_exist(ty, names, &mut self.store, &self.login)
    }
}

fn setting(name: &str) -> Vec<Field> {
    vec![Field { name: name.into(), ty: FieldType::Stored(ANY_TEXT) }]
}
