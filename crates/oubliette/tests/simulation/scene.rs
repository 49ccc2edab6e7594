//! Which store a schedule starts from, and how its owner reaches it.

/// So many seeds in a row start from one history.
pub const SEEDS_PER_HISTORY: u64 = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// The store with the past of this number.
    History(u64),
    /// The schedule creates it.
    Nothing,
    /// A store of `fixtures/`, which is migrated when it is opened.
    Format1,
    LargeFormat1,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Directory,
    /// A directory that is served as the proxy serves it, and so is opened again after a failure.
    Proxy,
    Enclave,
}

/// The more a scene costs, the fewer seeds it gets.
pub fn scene(seed: u64) -> (Origin, Access) {
    let history = Origin::History(seed / SEEDS_PER_HISTORY);
    let format_1 = if seed.is_multiple_of(3) { Origin::LargeFormat1 } else { Origin::Format1 };
    match seed % 250 {
        ..210 => (history, Access::Directory),
        210..235 => (history, Access::Proxy),
        235..239 => (history, Access::Enclave),
        239..246 => (Origin::Nothing, Access::Directory),
        246 => (Origin::Nothing, Access::Enclave),
        247..249 => (format_1, Access::Directory),
        _ => (format_1, Access::Enclave),
    }
}
