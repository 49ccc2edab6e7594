//! The parts of a Markdown page that can be checked.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::{Checked, root};

#[derive(Default)]
pub struct Page {
    /// From the repository's root.
    pub path: PathBuf,
    pub blocks: Vec<Block>,
    /// Code within sentences and tables.
    pub spans: Vec<Mention>,
    pub links: Vec<Mention>,
    pub anchors: Vec<String>,
}

pub struct Block {
    pub line: usize,
    /// What follows the opening fence.
    pub kind: String,
    pub text: String,
}

pub struct Mention {
    line: usize,
    text: String,
}

impl Page {
    /// Today's manual.
    pub fn all() -> Vec<Self> {
        Self::all_in(Path::new(""))
    }

    /// The README of this folder of the repository, and then the pages in its `docs`.
    pub fn all_in(folder: &Path) -> Vec<Self> {
        let docs = folder.join("docs");
        let names = fs::read_dir(root().join(&docs)).unwrap().map(|it| it.unwrap().file_name());
        let mut paths = Vec::from_iter(names.map(|name| docs.join(name)));
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
        paths.sort();
        paths.insert(0, folder.join("README.md"));
        paths.iter().map(|path| Self::read(path)).collect()
    }

    pub fn read(path: &Path) -> Self {
        Self::parse(path, &fs::read_to_string(root().join(path)).unwrap())
    }

    pub fn parse(path: &Path, markdown: &str) -> Self {
        let mut page = Self { path: path.to_owned(), ..Self::default() };
        // The text of the heading or block that is being read.
        let mut text = String::new();
        let mut kind = String::new();
        for (event, range) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
            let line = || 1 + markdown[..range.start].matches('\n').count();
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                    (kind, text) = (info.to_string(), String::new());
                }
                Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock | Tag::Heading { .. }) => {
                    (kind, text) = Default::default();
                }
                Event::End(TagEnd::CodeBlock | TagEnd::HtmlBlock) => {
                    page.blocks.push(Block {
                        line: line(),
                        kind: kind.clone(),
                        text: text.clone(),
                    });
                }
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&text)),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(Mention { line: line(), text: dest_url.to_string() });
                }
                Event::Code(code) => {
                    text += &code;
                    page.spans.push(Mention { line: line(), text: code.to_string() });
                }
                Event::Text(more) => text += &more,
                _ => {}
            }
        }
        page
    }

    pub fn check(&self, all: &[Mention], check: impl Fn(&Self, &str) -> Checked) -> Vec<Checked> {
        let one = |Mention { line, text }: &Mention| {
            check(self, text).map_err(|fault| self.at(*line, &format!("`{text}`: {fault}")))
        };
        all.iter().map(one).collect()
    }

    pub fn at(&self, line: usize, fault: &str) -> String {
        format!("{}:{line}: {fault}", self.path.display())
    }
}

/// As GitHub makes them.
fn anchor(heading: &str) -> String {
    let mut anchor = heading.to_lowercase().replace(' ', "-");
    anchor.retain(|c| c.is_alphanumeric() || "-_".contains(c));
    anchor
}
