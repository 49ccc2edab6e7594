//! Intel's collateral, from a certificate cache (PCCS). The enclave sends it with each quote.
//!
//! Intel signs all of it, and clients check that. So the cache's own certificate, which is most
//! often self-signed, is not checked.

mod bodies;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use dcap_qvl::quote::Quote;
use dcap_qvl::{QuoteCollateralV3, intel};
use oubliette_device::remote::MAX_BLOB;
use oubliette_monitor::log;
use ureq::tls::TlsConfig;

use super::metrics::COLLATERAL_TIME;
use bodies::{der, signed};

const PATH: &str = "/sgx/certification/v4";
const PATIENCE: Duration = Duration::from_secs(10);
/// How long a fetch is good for, and the pause after one that failed. Collateral lasts a month.
const RENEWAL: [Duration; 2] = [Duration::from_secs(6 * 3600), Duration::from_secs(30)];

pub struct Collateral {
    base: String,
    agent: ureq::Agent,
    renewal: [Duration; 2],
    /// The last that was fetched, and when to fetch again.
    held: Mutex<(Vec<u8>, Instant)>,
}

impl Collateral {
    pub fn new(url: &str) -> Self {
        let provider = Arc::new(rustls_graviola::default_provider());
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider);
        let config =
            ureq::Agent::config_builder().tls_config(tls.disable_verification(true).build());
        let config = config.timeout_global(Some(PATIENCE)).max_redirects(0).proxy(None);
        let base = format!("{}{PATH}", url.trim_end_matches('/').trim_end_matches(PATH));
        let held = Mutex::new((Vec::new(), Instant::now()));
        Self { base, agent: config.build().into(), renewal: RENEWAL, held }
    }

    /// That for the platform that made `quote`, in JSON. If it cannot be renewed, the last one.
    pub fn for_quote(&self, quote: &[u8]) -> Vec<u8> {
        let (json, due) = &mut *self.held.lock().unwrap_or_else(PoisonError::into_inner);
        if *due <= Instant::now() {
            let fetched = self.fetch(quote).map(|fresh| *json = fresh);
            *due = Instant::now() + self.renewal[usize::from(fetched.is_err())];
            match fetched {
                Ok(()) => {
                    COLLATERAL_TIME
                        .set(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |it| it.as_secs()));
                    log("info", "fetched Intel's collateral");
                }
                Err(error) => {
                    log("warning", format_args!("no collateral from the PCCS: {error:#}"))
                }
            }
        }
        json.clone()
    }

    fn fetch(&self, quote: &[u8]) -> Result<Vec<u8>> {
        let quote = Quote::parse(quote)?;
        let (fmspc, ca) =
            (hex::encode_upper(intel::quote_fmspc(&quote)?), intel::quote_ca(&quote)?);
        let revoked = format!("pckcrl?ca={}&encoding=der", ca.as_id_str());
        let (pck_crl, pck_crl_issuer_chain) = self.get(&revoked)?;
        // By default Intel leaves out the findings of about the last year.
        let (tcb_info, tcb_info_issuer_chain) =
            self.get(&format!("tcb?fmspc={fmspc}&update=early"))?;
        let (qe_identity, qe_identity_issuer_chain) = self.get("qe/identity?update=early")?;
        let (tcb_info, tcb_info_signature) = signed(&tcb_info, "tcbInfo")?;
        let (qe_identity, qe_identity_signature) = signed(&qe_identity, "enclaveIdentity")?;
        let json = serde_json::to_vec(&QuoteCollateralV3 {
            pck_crl_issuer_chain,
            root_ca_crl: der(self.get("rootcacrl")?.0),
            pck_crl: der(pck_crl),
            tcb_info_issuer_chain,
            tcb_info,
            tcb_info_signature,
            qe_identity_issuer_chain,
            qe_identity,
            qe_identity_signature,
            pck_certificate_chain: None,
        })?;
        ensure!(json.len() <= MAX_BLOB, "it takes {} bytes, and {MAX_BLOB} fit", json.len());
        Ok(json)
    }

    /// A body, and the certificates of whoever signed it, if they came too.
    fn get(&self, what: &str) -> Result<(Vec<u8>, String)> {
        let url = format!("{}/{what}", self.base);
        let mut reply = self.agent.get(&url).call().with_context(|| url.clone())?;
        ensure!(reply.status().is_success(), "{url}: {}", reply.status());
        let chain =
            reply.headers().iter().find(|(name, _)| name.as_str().ends_with("issuer-chain"));
        let chain = percent_encoding::percent_decode(chain.map_or(&[], |(_, it)| it.as_bytes()));
        let chain = chain.decode_utf8_lossy().into_owned();
        Ok((reply.body_mut().read_to_vec().context(url)?, chain))
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::{fs, thread};

    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

    use super::*;

    fn sample(name: &str) -> Vec<u8> {
        let folder =
            concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/oubliette/tests/data/dcap-qvl");
        fs::read(format!("{folder}/{name}")).unwrap()
    }

    /// A PCCS on loopback that answers so many requests from `held`, and then goes away.
    fn mock(held: QuoteCollateralV3, requests: usize) -> (String, thread::JoinHandle<()>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let object = |field: &str, text: &str, signature: &[u8]| {
            format!(r#"{{"{field}":{text},"signature":"{}"}}"#, hex::encode(signature)).into_bytes()
        };
        let serve = move || {
            for mut stream in listener.incoming().flatten().take(requests) {
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                let path = head[0].split(' ').nth(1).unwrap().strip_prefix(PATH).unwrap();
                let (header, chain, body) = match path {
                    "/pckcrl?ca=processor&encoding=der" => {
                        ("SGX-PCK-CRL", &held.pck_crl_issuer_chain, held.pck_crl.clone())
                    }
                    "/tcb?fmspc=00A067110000&update=early" => {
                        let body = object("tcbInfo", &held.tcb_info, &held.tcb_info_signature);
                        ("TCB-Info", &held.tcb_info_issuer_chain, body)
                    }
                    "/qe/identity?update=early" => {
                        let (text, signature) = (&held.qe_identity, &held.qe_identity_signature);
                        let body = object("enclaveIdentity", text, signature);
                        ("SGX-Enclave-Identity", &held.qe_identity_issuer_chain, body)
                    }
                    "/rootcacrl" => ("No", &String::new(), hex::encode(&held.root_ca_crl).into()),
                    other => panic!("{other}"),
                };
                let (chain, len) = (utf8_percent_encode(chain, NON_ALPHANUMERIC), body.len());
                let head = format!(
                    "HTTP/1.1 200 OK\r\n{header}-Issuer-Chain: {chain}\r\n\
                     Content-Length: {len}\r\nConnection: close\r\n\r\n"
                );
                stream.write_all(&[head.as_bytes(), &body].concat()).unwrap();
            }
        };
        (url, thread::spawn(serve))
    }

    #[test]
    fn collateral_is_fetched_whole_renewed_when_due_and_kept_while_the_cache_is_away() {
        let signed = serde_json::from_slice(&sample("sgx_quote_collateral.json")).unwrap();
        let (wanted, quote) = (serde_json::to_vec(&signed).unwrap(), sample("sgx_quote"));
        let (url, cache) = mock(signed, 8);
        let mut collateral = Collateral::new(&url);
        for _ in 0..3 {
            assert!(collateral.for_quote(&quote) == wanted);
        }
        assert!(!cache.is_finished(), "it was fetched again too soon");
        collateral.renewal = [Duration::ZERO; 2];
        collateral.held.get_mut().unwrap().1 = Instant::now();
        assert!(collateral.for_quote(&quote) == wanted);
        cache.join().unwrap();
        assert!(collateral.for_quote(&quote) == wanted);
        assert_eq!(Collateral::new(&url).for_quote(&quote), b"");
    }
}
