//! What the proxy counts for its operator.

use oubliette_monitor::Metric;

pub static CONNECTIONS: Metric = Metric::new("connections", "Connections that are open.");
pub static ACCEPTED: Metric = Metric::new("connections_total", "Connections that were made.");
pub static REFUSED: Metric =
    Metric::new("refused_connections_total", "Connections for which there was no room.");
pub static FAILURES: Metric =
    Metric::new("storage_failures_total", "Requests that met a failure of storage.");

/// All of them.
pub static METRICS: [&Metric; 4] = [&CONNECTIONS, &ACCEPTED, &REFUSED, &FAILURES];
