//! The text of SQL statements, and cutting scripts into them.

use oubliette_sql::Text;

/// The text of one SQL statement, and where it starts in its script, so that errors can give their
/// place there. Any string converts to one.
#[derive(Clone, Copy, Debug)]
pub struct Statement<'a>(pub(crate) Text<'a>);

impl<'a> Statement<'a> {
    /// The text itself.
    pub fn as_str(self) -> &'a str {
        self.0.as_str()
    }

    /// The line on which it starts, from 1.
    pub fn line(self) -> u64 {
        self.0.line()
    }

    /// The character of that line at which it starts, from 1.
    pub fn column(self) -> u64 {
        self.0.column()
    }
}

impl<'a> From<&'a str> for Statement<'a> {
    fn from(text: &'a str) -> Self {
        Self(text.into())
    }
}

impl<'a> From<&'a String> for Statement<'a> {
    fn from(text: &'a String) -> Self {
        text.as_str().into()
    }
}

/// Cuts `script` at each semicolon outside quotes and comments, and skips what is empty.
///
/// It reads only as far as it is asked to, and never fails: a quote or comment that is left open
/// makes the rest of the script one statement, which is refused when it is run.
///
/// ```
/// let script = "SELECT ';'; -- and then\nSELECT 2;";
/// let found: Vec<_> = oubliette::statements(script).map(|it| (it.line(), it.as_str())).collect();
/// assert_eq!(found, [(1, "SELECT ';'"), (2, "SELECT 2")]);
/// ```
///
/// # Leakage
/// None: no store is involved.
pub fn statements(script: &str) -> Statements<'_> {
    Statements(oubliette_sql::split(script))
}

/// The statements of a script. See [`statements`].
#[derive(Clone, Debug)]
pub struct Statements<'a>(oubliette_sql::Statements<'a>);

impl Statements<'_> {
    /// Counts lines from `line`, for a script that is a piece of a longer one.
    #[must_use]
    pub fn from_line(self, line: u64) -> Self {
        Self(self.0.from_line(line))
    }
}

impl<'a> Iterator for Statements<'a> {
    type Item = Statement<'a>;

    fn next(&mut self) -> Option<Statement<'a>> {
        self.0.next().map(Statement)
    }
}

/// Whether a shell should run `text` now: all its statements end in a semicolon, and no quote or
/// comment is open. That holds of blank text too.
///
/// # Leakage
/// None: no store is involved.
pub fn is_complete(text: &str) -> bool {
    oubliette_sql::is_complete(text)
}
