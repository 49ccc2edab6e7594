use std::path::PathBuf;

use bytesize::ByteSize;
use clap::{Args, Parser, Subcommand};

/// Runs Oubliette's enclave over the store in a directory or a bucket.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(arg_required_else_help = true)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub launch: Launch,
    /// The .sgxs file that build-enclave.sh made
    #[arg(required = true)]
    pub image: Option<PathBuf>,
    #[command(flatten)]
    pub serve: Option<Serve>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Serve storage, the sealed key and quotes over TCP, to an image under ftxsgx-runner
    Storage(Serve),
    /// Run any image with only the stock stream handling, as ftxsgx-runner does
    Exec {
        #[command(flatten)]
        launch: Launch,
        /// An .sgxs file
        image: PathBuf,
        /// The image's own arguments
        #[arg(last = true)]
        arguments: Vec<String>,
    },
}

#[derive(Args)]
pub struct Launch {
    /// Run without SGX, and so without any protection
    #[arg(long)]
    pub simulate: bool,
    /// Launch a debug enclave, whose memory the host can read
    #[arg(long)]
    pub debug: bool,
    /// Allow the registers of AVX-512, which an image that was built with --avx512 needs
    #[arg(long)]
    pub avx512: bool,
    /// A SIGSTRUCT made by sgxs-sign [default: sign with a published key]
    #[arg(long, value_name = "FILE")]
    pub signature: Option<PathBuf>,
}

#[derive(Args)]
pub struct Serve {
    /// Where the store and the sealed key are kept: a directory, made if it is missing, or s3://BUCKET/PREFIX
    pub directory: PathBuf,
    /// The address to serve; port 0 picks a free one
    #[arg(long, value_name = "HOST:PORT")]
    pub listen: String,
    /// The quoting service's socket [default: /var/run/aesmd/aesm.socket; none in simulation]
    #[arg(long, value_name = "PATH")]
    pub aesm: Option<PathBuf>,
    /// The certificate cache from which to fetch Intel's collateral for clients
    #[arg(long, value_name = "URL", value_parser = web_address)]
    pub pccs: Option<String>,
    /// Answer /metrics and /health at this address
    #[arg(long, value_name = "HOST:PORT")]
    pub metrics: Option<String>,
    /// Where a store in a bucket keeps its cache [default: in the user's cache folder]
    #[arg(long, value_name = "DIR")]
    pub cache: Option<PathBuf>,
    /// The most that its cache holds [default: 4GiB]
    #[arg(long, value_name = "SIZE")]
    pub cache_size: Option<ByteSize>,
    /// Ask the cloud's metadata service for credentials, if the environment has none
    #[arg(long)]
    pub instance_credentials: bool,
}

fn web_address(text: &str) -> Result<String, &'static str> {
    let is_web = ["https://", "http://"].iter().any(|scheme| text.starts_with(scheme));
    is_web.then(|| text.into()).ok_or("expected a URL such as https://localhost:8081")
}
