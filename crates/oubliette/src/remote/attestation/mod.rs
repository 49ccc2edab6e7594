//! Which code holds the other end of a channel, and whether its platform is good enough.

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use dcap_qvl::QuoteCollateralV3;
use dcap_qvl::verify::QuoteVerifier;
use oubliette_protocol::channel::Evidence;
use oubliette_protocol::{Failure, Result};

use crate::error::{bad_argument, file_failure};
use crate::trust::read_small;
use crate::{Measurement, Protection};

/// The debug flag, in the first byte of an enclave's attributes.
const DEBUG: u8 = 0b10;

/// A way in which Intel may find an SGX platform wanting. Each is refused unless it is
/// [allowed](crate::Options::allow_platform), and a revoked platform always is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PlatformFlaw {
    /// The processor has flaws that the enclave's own code must guard against.
    SwHardeningNeeded,
    /// The machine's settings, such as hyper-threading, leave it open to known attacks.
    ConfigurationNeeded,
    /// The machine lacks security updates.
    OutOfDate,
}

/// What a client accepts beyond a production enclave on a platform that is up to date.
#[derive(Clone, Debug, Default)]
pub(crate) struct Policy {
    pub simulated: bool,
    pub debug: bool,
    pub flaws: Vec<PlatformFlaw>,
    pub collateral: Option<PathBuf>,
}

/// What a quote says, once its signatures have been checked.
#[derive(Clone, Debug)]
struct Claims {
    measurement: Measurement,
    report_data: [u8; 64],
    debug: bool,
    status: String,
    advisories: Vec<String>,
}

impl Policy {
    /// Checks that `evidence` was made for the channel with this `report_data`, as of `now` in Unix
    /// seconds. The caller must still know the measurement to be the right one.
    pub fn check(
        &self,
        evidence: &Evidence,
        report_data: &[u8; 64],
        now: u64,
    ) -> Result<(Measurement, Protection)> {
        let (measurement, protection, bound) = match evidence {
            Evidence::Quote(quote) => {
                let claims = verify(quote, &self.collateral()?, now)?;
                (claims.measurement, self.judge(&claims)?, claims.report_data)
            }
            Evidence::Simulated(_) if !self.simulated => {
                return Err(Failure::untrusted("the enclave is simulated, and protects nothing")
                    .with_help("to use it all the same, pass --allow-simulated"));
            }
            Evidence::Simulated(report) => {
                let report = sgx_isa::Report::try_copy_from(report)
                    .ok_or_else(|| Failure::untrusted("the enclave's report is malformed"))?;
                let measurement = Measurement(report.mrenclave);
                (measurement, Protection::SimulatedEnclave(measurement), report.reportdata)
            }
            Evidence::Missing(cause) => {
                // Nothing has vouched for these words, and they are bound for a terminal.
                let cause = cause.replace(char::is_control, " ");
                return Err(Failure::untrusted(format!("the enclave got no quote: {cause:.300}")));
            }
        };
        if bound != *report_data {
            return Err(Failure::untrusted("the enclave's report is for another connection")
                .with_help("someone stands between this client and the enclave"));
        }
        Ok((measurement, protection))
    }

    fn judge(&self, claims: &Claims) -> Result<Protection> {
        use PlatformFlaw::{ConfigurationNeeded, OutOfDate, SwHardeningNeeded};
        let flaws: Option<&[PlatformFlaw]> = match claims.status.as_str() {
            "UpToDate" => Some(&[]),
            "SWHardeningNeeded" => Some(&[SwHardeningNeeded]),
            "ConfigurationNeeded" => Some(&[ConfigurationNeeded]),
            "ConfigurationAndSWHardeningNeeded" => Some(&[ConfigurationNeeded, SwHardeningNeeded]),
            "OutOfDate" => Some(&[OutOfDate]),
            "OutOfDateConfigurationNeeded" => Some(&[OutOfDate, ConfigurationNeeded]),
            _ => None,
        };
        if !flaws.is_some_and(|flaws| flaws.iter().all(|flaw| self.flaws.contains(flaw))) {
            let (status, advisories) = (&claims.status, claims.advisories.join(", "));
            let message = format!("the platform's status is {status} ({advisories})");
            return Err(Failure::untrusted(message).with_help(
                "have the host mend it, or read the advisories and see --allow-platform",
            ));
        }
        match claims.debug {
            false => Ok(Protection::Enclave(claims.measurement)),
            true if self.debug => Ok(Protection::DebugEnclave(claims.measurement)),
            true => {
                Err(Failure::untrusted("the enclave is in debug mode, so its host can read it")
                    .with_help("to use it all the same, pass --allow-debug"))
            }
        }
    }

    fn collateral(&self) -> Result<QuoteCollateralV3> {
        let file: &Path = self.collateral.as_deref().ok_or_else(|| {
            Failure::untrusted("the enclave's quote cannot be checked without Intel's collateral")
                .with_help("get it from the host's operator, and pass it with --collateral")
        })?;
        let text = read_small(file).map_err(|error| file_failure(file, error))?;
        serde_json::from_slice(&text)
            .map_err(|error| bad_argument(format!("not collateral: {error}")).at(file.display()))
    }
}

/// Checks every signature up to Intel's root, the revocation lists, and the dates.
fn verify(quote: &[u8], collateral: &QuoteCollateralV3, now: u64) -> Result<Claims> {
    // The debug flag is left for the policy, which can say what to do about it.
    let verified = QuoteVerifier::new_prod().allow_debug(true).verify(quote, collateral, now);
    let verified = verified.map_err(|error| {
        Failure::untrusted(format!("the enclave's quote does not verify: {error:#}"))
            .with_help("the collateral must be for this host, and expires after about a month")
    })?;
    let not_sgx = || Failure::untrusted("the quote is not of an SGX enclave");
    let report = verified.report.as_sgx().ok_or_else(not_sgx)?;
    Ok(Claims {
        measurement: Measurement(report.mr_enclave),
        report_data: report.report_data,
        debug: report.attributes[0] & DEBUG != 0,
        status: verified.status,
        advisories: verified.advisory_ids,
    })
}
