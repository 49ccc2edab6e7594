use oubliette_primitives::Error;

pub fn untrusted(what: &str) -> Error {
    Error::Untrusted(what.into())
}

pub fn truncated() -> Error {
    untrusted("the store has been cut short")
}

pub fn from_device(error: oubliette_device::Error) -> Error {
    use oubliette_device::Error::{Damaged, Full, PastEnd};
    match error {
        PastEnd => truncated(),
        Damaged(how) => untrusted(&how),
        Full => Error::Storage(
            "the disk is full; nothing committed was lost: make room and open the store again \
             (a load, or an index or volume that was in use, may need room for a second copy)"
                .into(),
        ),
        other => Error::Storage(format!("the storage failed: {other}")),
    }
}
