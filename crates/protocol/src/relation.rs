//! What the catalog holds beside tables, and the secrets of each definition.

use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{Column, ColumnDefault, Failure, Hidden, Result, Rule, SqlState, TableSchema};
use crate::{Type, View, row_width};

/// The schema of the names that have no other.
pub const PUBLIC: &str = "public";

/// The texts of a definition are padded to a power of two, from this many bytes up.
const LEAST_TEXTS_LEN: usize = 256;

/// What a [`TableSchema`] describes. All kinds share one list of names, owners and grants.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// Rows that can be changed.
    #[default]
    Table,
    /// A counter, which is stored as a table of one row.
    Sequence(Sequence),
    /// A query, which takes the place of the name.
    View(View),
    /// What `CREATE SCHEMA` makes. Its name ends in a dot.
    Namespace,
}

/// The numbers that a sequence gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sequence {
    /// An integer type.
    pub ty: Type,
    /// The first.
    pub start: i64,
    /// The step from each to the next.
    pub increment: i64,
    /// The least.
    pub min: i64,
    /// The greatest.
    pub max: i64,
    /// Whether it goes round at its end, and does not fail.
    pub cycle: bool,
}

impl Kind {
    /// What SQL calls it.
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Sequence(_) => "sequence",
            Self::View(_) => "view",
            Self::Namespace => "schema",
        }
    }
}

impl Sequence {
    /// The columns of the one row that holds a sequence's state.
    pub fn columns() -> Vec<Column> {
        let columns =
            [("last_value", Type::BigInt), ("log_cnt", Type::BigInt), ("is_called", Type::Boolean)];
        columns.map(|(name, ty)| Column::new(name, ty)).into()
    }

    /// The least and the greatest value of an integer type.
    pub fn range_of(ty: Type) -> [i64; 2] {
        let unused = 64 - 8 * ty.payload_width().clamp(1, 8);
        [i64::MIN >> unused, i64::MAX >> unused]
    }

    pub(crate) fn check(&self) -> Result<()> {
        let (Self { ty, start, increment, min, max, .. }, [least, greatest]) =
            (*self, Self::range_of(self.ty));
        let fault = if !ty.is_integer() {
            "the type of a sequence must be SMALLINT, INT or BIGINT"
        } else if increment == 0 {
            "INCREMENT must not be zero"
        } else if min < least || max > greatest {
            "MINVALUE and MAXVALUE must fit the type of the sequence"
        } else if min >= max {
            "MINVALUE must be less than MAXVALUE"
        } else if !(min..=max).contains(&start) {
            "START must lie between MINVALUE and MAXVALUE"
        } else {
            return Ok(());
        };
        Err(Failure::new(SqlState::INVALID_PARAMETER, fault))
    }
}

/// A part of a definition that has secrets: the bytes of its cells, and whether it has a text.
type Part<'a> = (&'a mut Hidden, usize, bool);

impl TableSchema {
    /// Whether it is of [`Kind::Table`].
    pub fn is_table(&self) -> bool {
        self.kind == Kind::Table
    }

    /// Fails unless it is what SQL calls a `noun`.
    pub fn expect(&self, noun: &str) -> Result<&Self> {
        if self.kind.noun() == noun {
            return Ok(self);
        }
        let message = format!("{:?} is a {}, and not a {noun}", self.name, self.kind.noun());
        Err(Failure::new(SqlState::WRONG_OBJECT_TYPE, message))
    }

    /// The start of its name that gives its schema, with the dot. It is empty for [`PUBLIC`].
    pub fn prefix(&self) -> &str {
        self.name.get(..self.prefix_len.into()).unwrap_or_default()
    }

    /// The name of its schema.
    pub fn namespace(&self) -> &str {
        self.prefix().strip_suffix('.').unwrap_or(PUBLIC)
    }

    /// Its name within its schema.
    pub fn bare_name(&self) -> &str {
        &self.name[self.prefix().len()..]
    }

    /// The tables and views that it reads, if it is a view.
    pub fn reads(&self) -> impl Iterator<Item = &str> {
        let reads = if let Kind::View(view) = &self.kind { &view.reads[..] } else { &[] };
        reads.iter().map(|(name, _)| name.as_str())
    }

    fn parts(&mut self) -> Vec<Part<'_>> {
        let defaults = self.columns.iter_mut().map(|column| match column.default {
            Some(ColumnDefault::Constant(ty)) => {
                (&mut column.hidden, ty.cell_width(), !ty.is_text())
            }
            _ => (&mut column.hidden, 0, column.default == Some(ColumnDefault::Computed)),
        });
        let checks = self.constraints.iter_mut().filter_map(|each| match &mut each.rule {
            Rule::Check(check) => Some((&mut check.hidden, row_width(&check.parameters), true)),
            _ => None,
        });
        let view = match &mut self.kind {
            Kind::View(view) => {
                let len = view.compiled_len();
                Some((&mut view.hidden, len, true))
            }
            _ => None,
        };
        defaults.chain(checks).chain(view).collect()
    }

    /// Where among its secrets the parameters of the constraint at this position start.
    pub fn parameters_start(&self, constraint: usize) -> usize {
        let defaults = self.columns.iter().map(|column| match column.default {
            Some(ColumnDefault::Constant(ty)) => ty.cell_width(),
            _ => 0,
        });
        let checks = self.constraints.iter().take(constraint).filter_map(|each| each.check());
        defaults.chain(checks.map(|check| row_width(&check.parameters))).sum()
    }

    /// The length of its [`secrets`](Self::secrets).
    pub fn secrets_len(&self) -> usize {
        let compiled = if let Kind::View(view) = &self.kind { view.compiled_len() } else { 0 };
        let cells = self.parameters_start(self.constraints.len()).saturating_add(compiled);
        cells.saturating_add(self.texts_len)
    }

    /// Takes out all that is [`Hidden`], for the engine to keep: the cells of the defaults, those of
    /// the checks or a compiled view, and then each text and a NUL, padded. The engine reads no text.
    pub fn secrets(&mut self) -> Zeroizing<Vec<u8>> {
        let parts = self.parts();
        let texts = parts.iter().filter(|part| part.2).map(|part| part.0.text.len() + 1);
        let texts_len = match texts.sum::<usize>() {
            0 => 0,
            len => len.next_power_of_two().max(LEAST_TEXTS_LEN),
        };
        let len = parts.iter().map(|part| part.1).sum::<usize>() + texts_len;
        let mut secrets = Zeroizing::new(Vec::with_capacity(len));
        for (hidden, len, _) in &parts {
            secrets.extend(hidden.cells.iter().copied().chain(std::iter::repeat(0)).take(*len));
        }
        for (hidden, _, has_text) in parts {
            let hidden = std::mem::take(hidden);
            secrets.extend(hidden.text.bytes().chain([0]).filter(|_| has_text));
        }
        secrets.resize(len, 0);
        self.texts_len = texts_len;
        secrets
    }

    /// Puts back what [`secrets`](Self::secrets) took out. Any bytes will do, or none.
    pub fn reveal(&mut self, mut secrets: &[u8]) {
        let mut parts = self.parts();
        for (hidden, len, _) in &mut parts {
            let cells = secrets.split_off(..*len).unwrap_or_default().to_vec().into();
            **hidden = Hidden { cells, ..Hidden::default() };
        }
        let texts = secrets.split(|&byte| byte == 0);
        for ((hidden, ..), text) in parts.into_iter().filter(|part| part.2).zip(texts) {
            hidden.text = String::from_utf8_lossy(text).into_owned().into();
        }
    }
}
