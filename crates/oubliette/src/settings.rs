//! `SET LOCAL`, whose change ends with its transaction.

use crate::Store;

impl Store {
    /// Makes a `change` of the settings, which lasts for the session or else `is_local`.
    #[doc(hidden)]
    pub fn change_settings<E>(
        &mut self,
        is_local: bool,
        change: impl Fn(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        let lasting = self.settings.lasting.take();
        let before = self.settings.clone();
        let changed = change(self);
        self.settings.lasting = match lasting {
            None if is_local && self.transaction.is_none() => {
                self.settings = before;
                None
            }
            None if is_local => Some(before.into()),
            Some(lasting) if !is_local && changed.is_ok() => {
                let present = std::mem::replace(&mut self.settings, *lasting);
                // It has just been found to be valid.
                let _ = change(self);
                Some(std::mem::replace(&mut self.settings, present).into())
            }
            lasting => lasting,
        };
        changed
    }
}
