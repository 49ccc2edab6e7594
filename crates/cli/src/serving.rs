//! What the proxy offers to its store's owner and to its operator.

use oubliette::Store;
use oubliette::internal::{self, Steward};
use oubliette_monitor::{Metric, Watched, log};

use crate::failure::{Failure, Result, tell};

struct Proxy(Option<Steward>);

impl Watched for Proxy {
    fn metrics(&self) -> Vec<&Metric> {
        oubliette_proxy::METRICS.into()
    }

    fn health(&self) -> std::result::Result<String, String> {
        let checked = self.0.as_ref().map_or(Ok(()), Steward::check);
        checked.map(|()| "serving".into()).map_err(|error| format!("failed: {error}"))
    }
}

/// Lets other commands reach the store through this process, and says at which `places` it listens.
pub fn announce(store: &mut Store, places: &[String], metrics: Option<&str>) -> Result<()> {
    let serve = |address| {
        oubliette_monitor::serve(address, Proxy(internal::steward(store)))
            .map_err(|error| Failure::Local(format!("cannot listen on {address}: {error}")))
    };
    let (note, reachable) = (metrics.map(serve).transpose()?, internal::serve_owner(store));
    places.iter().for_each(|place| tell(format_args!("listening on {place}")));
    note.inspect(|note| log("info", note));
    if let Err(error) = reachable {
        log("warning", format_args!("other commands cannot use the store meanwhile: {error}"));
    }
    Ok(())
}
