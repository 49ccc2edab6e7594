//! Three users share one volume through an enclave, whose host cannot tell their requests apart.

use std::thread;

use oubliette::{ErrorKind, Options, Permission, Result, Store, Volume};

const VOLUME: &str = "charts";
const PASSWORD: &str = "only an example";
/// Each user's name and permission on the blocks of one ward.
const STAFF: [(&str, Permission); 3] =
    [("doctor", Permission::Write), ("nurse", Permission::Read), ("visitor", Permission::None)];
const WARD: std::ops::RangeInclusive<u64> = 1000..=1999;
const CHART: u64 = 1042;

/// Makes a store in the unowned enclave at `url`, shares a volume, and tells what each user could do.
///
/// `options` gives each person, by name, the options with which to reach that enclave.
pub fn share_a_volume(url: &str, options: impl Fn(&str) -> Options) -> Result<Vec<String>> {
    let mut owner = options("owner").create(url)?;
    owner.create_volume(VOLUME, 1_000_000, 4096)?;
    owner.volume(VOLUME)?.write(CHART, b"admitted")?;

    let mut staff = Vec::new();
    for (name, permission) in STAFF {
        owner.add_user(name, PASSWORD)?;
        owner.volume(VOLUME)?.grant(name, permission, WARD)?;
        // A user has no key, and so must be told which store to expect.
        let options = options(name).fingerprint(owner.fingerprint()).user(name, PASSWORD);
        staff.push((name, options.open(url)?));
    }

    let mut told = all_at_once(&mut staff, "writes", |name, charts| {
        charts.write(CHART, format!("seen by the {name}").as_bytes()).map(|()| "done".into())
    })?;
    told.extend(all_at_once(&mut staff, "reads", read)?);

    // A grant holds from the next request on, without a new connection.
    owner.volume(VOLUME)?.grant("nurse", Permission::None, CHART..=CHART)?;
    told.extend(all_at_once(&mut staff[1..2], "reads after a revocation", read)?);
    Ok(told)
}

fn read(_: &str, charts: &mut Volume) -> Result<String> {
    Ok(String::from_utf8_lossy(&charts.read(CHART)?).trim_end_matches('\0').into())
}

/// Has everyone make a request, each on a thread of their own, and gives a line for each outcome.
fn all_at_once(
    staff: &mut [(&str, Store)],
    verb: &str,
    request: fn(&str, &mut Volume) -> Result<String>,
) -> Result<Vec<String>> {
    let make = |(name, store): &mut (&str, Store)| match request(name, &mut store.volume(VOLUME)?) {
        Ok(outcome) => Ok(format!("the {name} {verb}: {outcome}")),
        Err(error) if error.kind() == ErrorKind::Denied => Ok(format!("the {name} {verb}: denied")),
        Err(error) => Err(error),
    };
    thread::scope(|scope| {
        let threads: Vec<_> =
            staff.iter_mut().map(|user| scope.spawn(move || make(user))).collect();
        let outcomes = threads.into_iter().map(|thread| thread.join());
        outcomes
            .map(|outcome| outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}
