//! Which code holds the other end of a channel, and whether its platform is good enough.

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use dcap_qvl::verify::QuoteVerifier;
use dcap_qvl::{QuoteCollateralV3, QuotePolicy};
use oubliette_channel::Evidence;
use oubliette_protocol::{Failure, Result};
use sgx_isa::AttributesFlags;

use crate::error::{bad_argument, file_failure};
use crate::trust::read_small;
use crate::{Measurement, Protection};

/// The x87, SSE and AVX registers, which the image uses.
const XFRM: u64 = 0b111;
/// The number of Intel's TCB recovery of August 2026. The collateral that Intel serves by default
/// is freshly signed, and yet leaves out the findings of about the last year.
const MIN_TCB_EVALUATION: u32 = 22;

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
    /// In place of [`MIN_TCB_EVALUATION`].
    pub min_tcb_evaluation: Option<u32>,
}

/// How the host launched the enclave. The measurement covers none of it.
#[derive(Clone, Copy, Debug)]
struct Launch {
    flags: u64,
    xfrm: u64,
    miscselect: u32,
}

impl Launch {
    /// Fails unless this is how the image is built to run, and tells whether it is in debug mode.
    fn check(self) -> Result<bool> {
        let Self { flags, xfrm, miscselect } = self;
        let debug = AttributesFlags::DEBUG.bits();
        let wanted = (AttributesFlags::INIT | AttributesFlags::MODE64BIT).bits();
        if flags & !debug != wanted || xfrm & XFRM != XFRM || miscselect != 0 {
            return Err(Failure::untrusted(format!(
                "the enclave was not launched as it is built to be: its attributes are {flags:#x}, \
                 its XFRM {xfrm:#x} and its MISCSELECT {miscselect:#x}"
            ))
            .with_help(
                "the host must launch it with INIT and MODE64BIT alone, AVX, and no MISCSELECT",
            ));
        }
        Ok(flags & debug != 0)
    }
}

/// What a quote says, once its signatures have been checked.
#[derive(Clone, Debug)]
struct Claims {
    measurement: Measurement,
    report_data: [u8; 64],
    launch: Launch,
    /// The number of Intel's findings that gave the status.
    tcb_evaluation: u32,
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
            Evidence::Quote(quote) | Evidence::Endorsed { quote, .. } => {
                let claims = verify(quote, &self.collateral(evidence)?, now)?;
                (claims.measurement, self.judge(&claims)?, claims.report_data)
            }
            Evidence::Simulated(_) if !self.simulated => {
                return Err(Failure::untrusted("the enclave is simulated, and protects nothing")
                    .with_help("to use it all the same, pass --allow-simulated"));
            }
            Evidence::Simulated(report) => {
                let report = sgx_isa::Report::try_copy_from(report)
                    .ok_or_else(|| Failure::untrusted("the enclave's report is malformed"))?;
                let (flags, xfrm) = (report.attributes.flags.bits(), report.attributes.xfrm);
                Launch { flags, xfrm, miscselect: report.miscselect.bits() }.check()?;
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
        let (found, least) =
            (claims.tcb_evaluation, self.min_tcb_evaluation.unwrap_or(MIN_TCB_EVALUATION));
        if found < least {
            return Err(Failure::untrusted(format!(
                "the collateral lacks Intel's later findings: its TCB evaluation number is \
                 {found}, and must be at least {least}"
            ))
            .with_help("get collateral with Intel's `update=early`, or see --min-tcb-evaluation"));
        }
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
        match claims.launch.check()? {
            false => Ok(Protection::Enclave(claims.measurement)),
            true if self.debug => Ok(Protection::DebugEnclave(claims.measurement)),
            true => {
                Err(Failure::untrusted("the enclave is in debug mode, so its host can read it")
                    .with_help("to use it all the same, pass --allow-debug"))
            }
        }
    }

    /// That of the file, or else that which came with the quote.
    fn collateral(&self, evidence: &Evidence) -> Result<QuoteCollateralV3> {
        if let (None, Evidence::Endorsed { collateral, .. }) = (&self.collateral, evidence) {
            return serde_json::from_slice(collateral)
                .map_err(|_| Failure::untrusted("the collateral that the host sent is malformed"));
        }
        let file: &Path = self.collateral.as_deref().ok_or_else(|| {
            Failure::untrusted("the enclave's quote cannot be checked without Intel's collateral")
                .with_help("have the host start its runner with --pccs, or pass --collateral")
        })?;
        let text = read_small(file).map_err(|error| file_failure(file, error))?;
        serde_json::from_slice(&text)
            .map_err(|error| bad_argument(format!("not collateral: {error}")).at(file.display()))
    }
}

/// Checks every signature up to Intel's root, the revocation lists, and the dates.
fn verify(quote: &[u8], collateral: &QuoteCollateralV3, now: u64) -> Result<Claims> {
    // The claims are left for our policy, which can say what to do about each.
    let (verifier, any) =
        (QuoteVerifier::new_prod().allow_debug(true), QuotePolicy::claims_only(now));
    let verified = verifier.verify_with_policy(quote, collateral.clone(), now, &any);
    let verified = verified.map_err(|error| {
        Failure::untrusted(format!("the enclave's quote does not verify: {error:#}"))
            .with_help("the collateral must be for this host, and expires after about a month")
    })?;
    let not_sgx = || Failure::untrusted("the quote is not of an SGX enclave");
    let report = verified.report.as_sgx().ok_or_else(not_sgx)?;
    let attributes = u128::from_le_bytes(report.attributes);
    let (flags, xfrm) = (attributes as u64, (attributes >> 64) as u64);
    Ok(Claims {
        measurement: Measurement(report.mr_enclave),
        report_data: report.report_data,
        launch: Launch { flags, xfrm, miscselect: report.misc_select },
        tcb_evaluation: verified.tcb.eval_data_number,
        status: verified.tcb.status.to_string(),
        advisories: verified.tcb.advisory_ids,
    })
}
