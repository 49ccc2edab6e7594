//! How a statement runs: by its settings, within what its user may learn.

use oubliette_operators::LEAST_CLASS;
use oubliette_protocol::{Settings, TableSchema};

#[derive(Clone, Copy, Default)]
pub(crate) struct Mode {
    pub settings: Settings,
    /// Whether it runs the stored plan of a view, and so reads rows that its user may not.
    pub reads_a_view: bool,
}

impl Mode {
    pub(crate) fn of(settings: Settings) -> Self {
        Self { settings, reads_a_view: false }
    }

    /// The reader of a view may learn only size classes of its steps. So the statement forces no
    /// method, shows no exact count, and pads to a class.
    pub(crate) fn for_views(self) -> Self {
        let Settings { insert, pad, .. } = self.settings;
        Self { settings: Settings { insert, ..Settings::default() }, reads_a_view: true }
            .padded_to(pad)
    }

    /// For computing the rows of `table`. If it is padded, their number would tell of its own.
    pub(crate) fn for_source(self, table: &TableSchema) -> Self {
        self.padded_to(self.settings.pad.or(table.pad))
    }

    /// The padding that stands for one of so many `rows`, be that a setting's or a table's. A user
    /// can choose either, and would find a hidden count by trying which paddings it fits.
    pub(crate) fn padding(self, rows: u64) -> u64 {
        match self.reads_a_view {
            true => rows.max(LEAST_CLASS).checked_next_power_of_two().unwrap_or(u64::MAX),
            false => rows,
        }
    }

    fn padded_to(self, pad: Option<u64>) -> Self {
        let pad = pad.map(|rows| self.padding(rows));
        Self { settings: Settings { pad, ..self.settings }, ..self }
    }
}
