//! The link to an engine in this process.

use std::path::{Path, PathBuf};

use oubliette_engine::{Engine, Session};
use oubliette_protocol::Result;
use oubliette_protocol::message::{Reply, Request};

use crate::directory::Directory;
use crate::link::Link;
use crate::toolkit::system_random;
use crate::{Fingerprint, Options, Protection};

pub(crate) struct Local {
    session: Session,
    engine: Engine,
    directory: Directory,
}

impl Local {
    pub fn create(path: &Path, options: Options) -> Result<Self> {
        let (directory, engine) = Directory::create(path, options, |pager, identity, random| {
            Engine::create(pager.clone(), identity, random)
        })?;
        Ok(Self { session: Session::owner(), engine, directory })
    }

    pub fn open(path: &Path, mut options: Options) -> Result<Self> {
        let (mut random, user) = (system_random()?, options.user.take());
        let directory = Directory::open(path, options, &mut random)?;
        let engine = Engine::open(directory.pager.clone(), &mut random)?;
        let session = match user {
            Some(login) => engine.sign_in(&login.credentials(directory.fingerprint)?, None)?,
            None => Session::owner(),
        };
        Ok(Self { session, engine, directory })
    }
}

impl Link for Local {
    fn call(&mut self, request: Request) -> Result<Reply> {
        let Directory { pager, pin, .. } = &mut self.directory;
        let before = pager.position();
        let reply = self.engine.handle(&mut self.session, request, pin)?;
        if pager.position() != before {
            pin.advance(pager.position()).map_err(|failure| {
                failure.with_help("the change was made, but a rollback of it could go unnoticed")
            })?;
        }
        Ok(reply)
    }

    fn close(&mut self) -> Result<()> {
        self.session.abandon_transfer();
        self.engine.commit()?;
        self.directory.pin.release(self.directory.pager.position())
    }

    fn fingerprint(&self) -> Fingerprint {
        self.directory.fingerprint
    }

    fn protection(&self) -> Protection {
        Protection::Directory
    }

    fn key_file(&self) -> Option<PathBuf> {
        Some(self.directory.key_file.clone())
    }
}
