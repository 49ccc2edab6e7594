//! The enclave's image: checks that the platform gives it a store, and reports the store's size.

use oubliette_enclave::platform::{Platform, Result};

fn main() -> Result<()> {
    let size = Platform::from_args()?.device()?.size()?;
    println!("the store has {size} bytes");
    Ok(())
}
