//! The `docs` commands.

mod add;
mod read;

use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum, value_parser};
use oubliette::{DocumentLayout, DocumentStatus, Documents, OramScheme, Permission};
use oubliette_protocol::documents::MAX_PAD;

use crate::connection::Connection;
use crate::failure::{Result, tell};
use crate::output::counted;

#[derive(Subcommand)]
pub enum Command {
    /// Add files as documents, or replace those of the same names
    #[command(after_help = "Example:\n  oubliette docs add clinic notes/ letter.txt")]
    Add {
        #[command(flatten)]
        target: Target,
        /// A file, named by its file name; or a folder, whose files are named by their paths in it
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Remove documents
    #[command(after_help = "Example:\n  oubliette docs remove clinic letter.txt")]
    Remove {
        #[command(flatten)]
        target: Target,
        /// The documents
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
    },
    /// Write a document to standard output
    #[command(after_help = "Example:\n  oubliette docs get clinic letter.txt")]
    Get {
        #[command(flatten)]
        target: Target,
        /// The document
        name: String,
    },
    /// Print the names of the documents that match a query
    #[command(
        after_help = "Example:\n  oubliette docs search clinic 'fever AND (cough OR NOT rash)'"
    )]
    Search {
        #[command(flatten)]
        target: Target,
        /// Keywords with AND, OR, NOT and parentheses; side by side means AND
        query: String,
        /// Also write the documents under this folder
        #[arg(long, value_name = "DIR")]
        fetch: Option<PathBuf>,
    },
    /// Set what a user may do with documents
    #[command(after_help = "Example:\n  oubliette docs grant clinic ada read letter.txt")]
    Grant {
        #[command(flatten)]
        store: Connection,
        /// The user
        #[arg(value_name = "USER")]
        grantee: String,
        /// read, write (which includes read) or none
        permission: Permission,
        /// The documents
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
    },
    /// Choose the ORAM and the block sizes, before the first document is added
    #[command(after_help = "Example:\n  oubliette docs configure clinic --oram path")]
    Configure {
        #[command(flatten)]
        store: Connection,
        /// The scheme of the ORAMs
        #[arg(long, default_value = "circuit")]
        oram: Scheme,
        /// The size of a block of the index: a power of two from 32 to 4096
        #[arg(long, value_name = "BYTES", default_value_t = DocumentLayout::default().index_block)]
        index_block: u32,
        /// The size of a block of a document: from 32 to 32768
        #[arg(long, value_name = "BYTES", default_value_t = DocumentLayout::default().document_block)]
        document_block: u32,
    },
}

#[derive(Args)]
#[group(skip)]
pub struct Target {
    #[command(flatten)]
    store: Connection,
    /// Show the host only this size, which bounds the documents, blocks and keywords involved
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_PAD)))]
    pad: Option<u32>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Scheme {
    Circuit,
    Path,
}

impl Target {
    fn open<T>(&self, work: impl FnOnce(Documents) -> Result<T>) -> Result<T> {
        self.store.open(|store| work(store.documents().pad(self.pad)))
    }
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Add { target, paths } => add::send(&target, &add::list(&paths)?),
        Command::Remove { target, names } => {
            target.open(|mut documents| Ok(documents.remove(&names)?))
        }
        Command::Get { target, name } => read::get(&target, &name),
        Command::Search { target, query, fetch } => read::search(&target, &query, fetch.as_deref()),
        Command::Grant { store, grantee, permission, names } => {
            store.open(|store| Ok(store.documents().grant(&grantee, permission, &names)?))
        }
        Command::Configure { store, oram, index_block, document_block } => {
            let mut layout = DocumentLayout::default();
            (layout.index_block, layout.document_block) = (index_block, document_block);
            layout.scheme = match oram {
                Scheme::Circuit => OramScheme::Circuit,
                Scheme::Path => OramScheme::Path,
            };
            store.open(|store| Ok(store.documents().configure(layout)?))?;
            tell(format_args!("Documents will be kept in {}.", describe(layout)));
            Ok(())
        }
    }
}

/// What `status` says of the documents.
pub fn status(out: &mut impl Write, status: &DocumentStatus) -> io::Result<()> {
    writeln!(out, "\ndocuments: {} in {}", status.count, describe(status.layout))?;
    let (blocks, keywords) = (counted(status.blocks, "block"), counted(status.keywords, "keyword"));
    writeln!(out, "  at most {blocks} of {}, grows by itself", status.block_capacity)?;
    writeln!(out, "  at most {keywords} of {}, grows by itself", status.keyword_capacity)
}

fn describe(DocumentLayout { scheme, index_block, document_block, .. }: DocumentLayout) -> String {
    format!(
        "{scheme:?} ORAM, with blocks of {document_block} bytes and index blocks of {index_block}"
    )
}
