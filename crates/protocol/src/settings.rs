//! What a session may force on the optimizer, and its padding.

use serde::{Deserialize, Serialize};

use crate::{Failure, Result, SqlState};

/// How statements are run. `None` leaves a choice to the optimizer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    /// How the rows that meet a condition are gathered.
    pub select: Option<SelectMethod>,
    /// How rows are grouped.
    pub grouping: Option<GroupingMethod>,
    /// How tables are joined.
    pub join: Option<JoinMethod>,
    /// How rows are added to flat storage.
    pub insert: Option<InsertMethod>,
    /// The number of rows to which results are padded, if they are.
    pub pad: Option<u64>,
}

/// A way to gather marked rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SelectMethod {
    /// One ORAM access for each row.
    Naive,
    /// One pass, for rows that lie together.
    Continuous,
    /// A pass for each buffer of results.
    Small,
    /// A copy, in which other rows are blanked.
    Large,
    /// Each row goes to a bucket that its position names.
    Hash,
    /// Oblivious compaction.
    Compaction,
}

/// A way to group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GroupingMethod {
    /// A scanned table of few groups.
    Low,
    /// A sort.
    High,
}

/// A way to join.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JoinMethod {
    /// Sort and expand.
    Flat,
    /// A merge of two indexes.
    Merge,
}

/// A way to add rows to flat storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum InsertMethod {
    /// After the last slot.
    Fast,
    /// Into the slots of deleted rows.
    Reuse,
}

impl Settings {
    /// Gives the setting `name` a value, or its default for `None`.
    pub fn set(&mut self, name: &str, value: Option<&str>) -> Result<()> {
        match name {
            "pad" => {
                let bad = |_| Failure::new(SqlState::INVALID_PARAMETER, "pad is a number of rows");
                self.pad = value.map(str::parse).transpose().map_err(bad)?;
                Ok(())
            }
            _ => Err(unknown(name)),
        }
    }

    /// The value of the setting `name`.
    pub fn get(&self, name: &str) -> Result<String> {
        match name {
            "pad" => Ok(self.pad.map_or("off".into(), |rows| rows.to_string())),
            _ => Err(unknown(name)),
        }
    }
}

fn unknown(name: &str) -> Failure {
    Failure::new(SqlState::UNDEFINED_OBJECT, format!("there is no setting {name:?}"))
}
