//! From a new connection to a signed-in session.

use std::collections::BTreeMap;
use std::sync::PoisonError;

use oubliette::{ErrorKind, Store};
use oubliette_protocol::{Failure, quote};
use pgwire::messages::SslNegotiationMetaMessage::{PostgresGss, PostgresSsl};
use pgwire::messages::response::SslResponse;
use pgwire::messages::startup::{Authentication, BackendKeyData, NegotiateProtocolVersion};
use pgwire::messages::startup::{PasswordMessageFamily, SecretKey, Startup};
use zeroize::Zeroize;

use super::Proxy;
use super::clients::{MOST_SESSIONS, Seat};
use super::database::Login;
use super::fault::{Fault, INVALID_AUTHORIZATION, INVALID_PASSWORD, Result, TOO_MANY_CLIENTS};
use super::session::Session;
use super::wire::{Reply, Request, Wire};

/// Starts the names of the protocol's extensions, of which the proxy knows none.
const EXTENSION: &str = "_pq_.";

pub fn greet<'w, 'c>(
    wire: &'w mut Wire<'c>,
    seat: &Seat<'_>,
    proxy: &Proxy<'_>,
) -> Result<Session<'w, 'c>> {
    let Startup { protocol_number_minor, mut parameters, .. } = startup(wire, proxy)?;
    let extensions = parameters.extract_if(.., |name, _| name.starts_with(EXTENSION));
    let extensions: Vec<String> = extensions.map(|(name, _)| name).collect();
    if protocol_number_minor > 0 || !extensions.is_empty() {
        let offer = NegotiateProtocolVersion::new(Startup::PROTOCOL_VERSION_3_0, extensions);
        wire.send(Reply::NegotiateProtocolVersion(offer))?;
    }
    let user = parameters.remove("user");
    let user = user.ok_or_else(|| Fault::new(INVALID_AUTHORIZATION, "no user was named"))?;
    let store = sign_in(wire, proxy, &user)?;
    if !seat.sign_in(store.canceller()) {
        let message = format!("the proxy already has {MOST_SESSIONS} clients");
        return Err(Fault::new(TOO_MANY_CLIENTS, message));
    }
    wire.trust()?;
    wire.send(Reply::Authentication(Authentication::Ok))?;

    let database = parameters.remove("database").unwrap_or_else(|| user.clone());
    let mut session = Session::new(wire, store, Login { user, database, process: seat.number });
    session.configure(settings(parameters)?)?;
    let key = BackendKeyData::new(seat.number, SecretKey::I32(seat.client().key));
    session.wire.send(Reply::BackendKeyData(key))?;
    Ok(session)
}

fn startup(wire: &mut Wire<'_>, proxy: &Proxy<'_>) -> Result<Startup> {
    // A client may ask for each of two kinds of encryption first.
    for _ in 0..3 {
        match wire.receive()?.request {
            Request::Startup(startup) => return Ok(startup),
            Request::SslNegotiation(PostgresSsl(_) | PostgresGss(_)) => {
                wire.send(Reply::SslResponse(SslResponse::Refuse))?;
            }
            Request::CancelRequest(cancel) => {
                cancel.secret_key.as_i32().inspect(|key| proxy.clients.cancel(cancel.pid, *key));
                return Err(Fault::Gone);
            }
            _ => break,
        }
    }
    Err(Fault::violation("expected a start-up message"))
}

/// The password is asked for as it is, since the store checks it by Argon2, which SCRAM cannot.
fn sign_in(wire: &mut Wire<'_>, proxy: &Proxy<'_>, user: &str) -> Result<Store> {
    wire.send(Reply::Authentication(Authentication::CleartextPassword))?;
    let Request::PasswordMessageFamily(PasswordMessageFamily::Raw(mut body)) =
        wire.receive()?.request
    else {
        return Err(Fault::violation("expected a password"));
    };
    let signed_in = {
        let password = body[..].split(|byte| *byte == 0).next().map(str::from_utf8);
        let mut sign_in = proxy.sign_in.lock().unwrap_or_else(PoisonError::into_inner);
        // No user has the empty password, or one that is not UTF-8.
        sign_in(user, password.and_then(Result::ok).unwrap_or_default())
    };
    body.zeroize();
    signed_in.map_err(|error| match error.kind() {
        ErrorKind::Denied => {
            let message = format!("password authentication failed for user {}", quote(user));
            let help = "sign in as a user that the owner made with `oubliette user add`";
            Fault::Fatal(Failure::new(INVALID_PASSWORD, message).with_help(help))
        }
        _ => error.into(),
    })
}

/// The settings among the start-up parameters, with each `-c name=value` in `options`.
fn settings(mut parameters: BTreeMap<String, String>) -> Result<Vec<(String, String)>> {
    let options = parameters.remove("options").unwrap_or_default();
    // No parameter can hold a NUL, so one can stand in for an escaped space.
    let options = options.replace("\\ ", "\0");
    let mut all = Vec::new();
    for option in options.split_ascii_whitespace().filter(|word| *word != "-c") {
        let option = option.strip_prefix("--").or(option.strip_prefix("-c")).unwrap_or(option);
        let (name, value) = option
            .split_once('=')
            .ok_or_else(|| Failure::unsupported(format_args!("the option {}", quote(option))))?;
        all.push((name.replace('-', "_"), value.replace('\0', " ")));
    }
    all.extend(parameters);
    Ok(all.into_iter().map(|(name, value)| (name.to_ascii_lowercase(), value)).collect())
}
