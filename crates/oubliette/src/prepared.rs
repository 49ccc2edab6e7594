//! Statements that are run many times.

use oubliette_protocol::{Failure, SqlState};
use oubliette_sql::Text;

use crate::{Column, Outcome, Result, Statement, Store, Type, Value};

/// A statement whose parameters and result have their types. It holds no plan and no lock, so it
/// outlives changes to tables and indexes, and runs on any [`Store`] that has its tables.
#[derive(Clone, Debug)]
pub struct Prepared {
    sql: String,
    parameters: Vec<Type>,
    /// Which of them a client of the proxy has declared as `text`.
    pub(crate) texts: Vec<bool>,
    columns: Vec<Column>,
}

impl Prepared {
    /// The statement's text.
    pub fn sql(&self) -> &str {
        &self.sql
    }

    /// The types of `$1`, `$2` and so on.
    pub fn parameters(&self) -> &[Type] {
        &self.parameters
    }

    /// The columns of the result: none if the statement gives no rows. The size in the
    /// [`sql_type`](Column::sql_type) of one that is computed from a parameter may yet grow.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }
}

impl Store {
    /// Checks a statement, and tells the types of its parameters and its result without running it.
    /// A parameter takes the type of what it meets, and is text if it meets nothing.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let options = oubliette::Options::new().home(folder.path().join("keys"));
    /// # let mut store = options.create(folder.path().join("clinic"))?;
    /// use oubliette::Type;
    ///
    /// store.execute("CREATE TABLE visits (patient INT, day DATE)", &[])?;
    /// let insert = store.prepare("INSERT INTO visits VALUES ($1, $2)")?;
    /// assert_eq!(insert.parameters(), [Type::Int, Type::Date]);
    /// store.run(&insert, &[7.into(), "2024-02-29".into()])?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Leakage
    /// That the list of tables was fetched, and nothing of the statement.
    ///
    /// # Errors
    /// A syntax error, an unknown name, a type error, or a feature that is not supported.
    pub fn prepare<'a>(&mut self, statement: impl Into<Statement<'a>>) -> Result<Prepared> {
        self.prepare_typed(statement, &[])
    }

    /// Like [`prepare`](Self::prepare), but the first parameters have these types, where one is given.
    pub fn prepare_typed<'a>(
        &mut self,
        statement: impl Into<Statement<'a>>,
        types: &[Option<Type>],
    ) -> Result<Prepared> {
        let Statement(text) = statement.into();
        let declared: Vec<_> = types.iter().map(|ty| ty.map(Type::sized)).collect();
        self.peek_catalog()?;
        let description = oubliette_sql::describe(
            text.searching(&self.settings.path),
            &self.catalog.tables,
            &declared,
        )?;
        let parameters = description.parameters.into_iter().enumerate();
        let declared = |at: usize| types.get(at).copied().flatten();
        Ok(Prepared {
            sql: text.as_str().to_owned(),
            parameters: parameters.map(|(at, ty)| declared(at).unwrap_or(Type::of(ty))).collect(),
            texts: Vec::new(),
            columns: Column::all(&description.columns),
        })
    }

    /// Runs a prepared statement as [`execute`](Self::execute) does, with each of `values` converted
    /// to the type of its parameter. Text is read as a quoted literal would be.
    ///
    /// # Leakage
    /// As `execute`.
    ///
    /// # Errors
    /// As `execute`; if a value does not fit its type; and if the tables have changed so that the
    /// result no longer has the prepared columns.
    pub fn run(&mut self, prepared: &Prepared, values: &[Value]) -> Result<Outcome<'_>> {
        let types: Vec<_> = prepared.parameters.iter().map(|ty| ty.sized()).collect();
        let text = Text::from(&prepared.sql).prepared(&types).with_texts(&prepared.texts);
        let outcome = self.execute(Statement(text), values)?;
        let shape = |column: &Column| (column.name.clone(), column.ty);
        if let Outcome::Rows(rows) = &outcome
            && !rows.columns().iter().map(shape).eq(prepared.columns.iter().map(shape))
        {
            let message = "the result of a prepared statement must not change its columns";
            let failure = Failure::new(SqlState::FEATURE_NOT_SUPPORTED, message);
            return Err(failure.with_help("prepare it again").into());
        }
        Ok(outcome)
    }
}
