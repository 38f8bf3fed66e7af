//! A project as a file and as a link. `docs/projects.md` describes both.

use super::{Attachments, Project};
use crate::{ensure, error};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io::Cursor;
use tilescope_core::diagnostic::{Result, byte_size};
use tilescope_formats::{Bytes, FILE_LIMIT, archive};

pub const VERSION: u32 = 3;
/// What comes before the project in a link.
pub const LINK_MARK: &str = "#project=";
/// Browsers take more, but mail and chat programs cut a link long before they do.
const LONGEST_LINK: usize = 32_000;
const LINK_EXPANSION: u64 = 16 << 20;
const MANIFEST: &str = "project.json";

/// Only the page knows what a view is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stored<View> {
    pub version: u32,
    pub project: Project,
    #[serde(default)]
    pub view: View,
}

pub fn require_version(version: u32) -> Result<()> {
    let newer = error!(
        "it is in format {version}, from a newer Tilescope, and this one reads up to {VERSION}"
    );
    if version > VERSION {
        Err(newer.with_hint("reload the page, or update the command"))
    } else {
        Ok(())
    }
}

/// A file that the site itself has, which a link therefore only names.
pub fn is_shipped(key: &str) -> bool {
    key == "examples/gpt2_ln1.npz"
}

impl<View: Clone + Default + Serialize + DeserializeOwned> Stored<View> {
    /// In today's format, with the settings under which it runs as it did when it was stored.
    pub fn migrated(mut self) -> Self {
        if self.version < 2 {
            let settings = &mut self.project.settings;
            settings.normce = settings.half;
            settings.random_inputs = true;
            settings.rounded_constants = true;
        }
        // Version 3 only adds to version 2: inputs from images, and the layouts of a view.
        Self { version: VERSION, ..self }
    }

    /// Only what the project uses goes in.
    fn pack(&self, files: &Attachments, is_left_out: fn(&str) -> bool) -> Result<Vec<u8>> {
        let mut stored = Self { project: self.project.trimmed(), ..self.clone() };
        let mut bytes = Cursor::new(Vec::new());
        let mut archive = archive::Writer::new(&mut bytes);
        let unwritable = |fault: std::io::Error| error!("it cannot be packed: {fault}");
        for (number, (name, key)) in
            stored.project.files.iter_mut().enumerate().filter(|(_, (_, key))| !is_left_out(key))
        {
            *key = format!("files/{number}");
            let contents = files.get(name).ok_or_else(|| error!("its file `{name}` is missing"))?;
            archive.compress(key, contents).map_err(unwritable)?;
        }
        let manifest = serde_json::to_vec(&stored).map_err(|fault| unwritable(fault.into()))?;
        archive
            .compress(MANIFEST, &manifest)
            .and_then(|()| archive.finish())
            .map_err(unwritable)?;
        Ok(bytes.into_inner())
    }

    fn unpack(bytes: &[u8], kind: &str, limit: u64) -> Result<(Self, Attachments)> {
        #[derive(Deserialize)]
        struct Head {
            version: u32,
        }
        let mut entries = Attachments::new();
        archive::read(bytes, kind, limit, |name, contents| {
            entries.insert(name.into(), contents.into());
            Ok(())
        })?;
        let manifest = entries
            .get(MANIFEST)
            .ok_or_else(|| error!("this is not a {kind}: it has no {MANIFEST}"))?;
        let manifest = manifest.strip_prefix("\u{feff}".as_bytes()).unwrap_or(manifest);
        let unreadable = |fault| error!("its {MANIFEST} cannot be read: {fault}");
        require_version(serde_json::from_slice::<Head>(manifest).map_err(unreadable)?.version)?;
        let stored: Self = serde_json::from_slice(manifest).map_err(unreadable)?;
        let file = |(name, key): (&String, &String)| {
            let found = entries
                .get(key)
                .ok_or_else(|| error!("this is not a whole {kind}: its file `{name}` is missing"));
            found.map(|bytes: &Bytes| (name.clone(), bytes.clone()))
        };
        let files = stored
            .project
            .files
            .iter()
            .filter(|(_, key)| !is_shipped(key))
            .map(file)
            .collect::<Result<_>>()?;
        Ok((stored.migrated(), files))
    }

    pub fn to_file(&self, files: &Attachments) -> Result<Vec<u8>> {
        self.pack(files, |_| false)
    }

    /// `template` is the site's `standalone.html`, and `contents` says what this holds.
    pub fn to_page(&self, files: &Attachments, template: &str, contents: &str) -> Result<String> {
        let packed = BASE64_STANDARD.encode(self.to_file(files)?);
        Ok(template.replacen("{{contents}}", contents, 1).replacen("{{project}}", &packed, 1))
    }

    pub fn from_file(bytes: &[u8]) -> Result<(Self, Attachments)> {
        Self::unpack(bytes, "Tilescope project", FILE_LIMIT)
    }

    /// The fragment that goes after the page's address.
    pub fn to_link(&self, files: &Attachments) -> Result<String> {
        let Project { text, codelets, .. } = &self.project;
        let used = self.project.uses().into_keys().filter_map(|name| files.get(name));
        let bytes = (used.map(Bytes::len).sum::<usize>() + text.len() + codelets.len()) as u64;
        let too_large = |bytes| {
            error!(
                "the project takes {}, and a link holds about {}",
                byte_size(bytes),
                byte_size(LONGEST_LINK as u64 * 3 / 4)
            )
        };
        if bytes > LINK_EXPANSION / 4 {
            return Err(too_large(bytes));
        }
        let packed = self.pack(files, is_shipped)?;
        let link = LINK_MARK.to_string() + &BASE64_URL_SAFE_NO_PAD.encode(&packed);
        if link.len() > LONGEST_LINK { Err(too_large(packed.len() as u64)) } else { Ok(link) }
    }

    /// It may be a whole address, and may have been wrapped or had punctuation stuck to its end.
    pub fn from_link(link: &str) -> Result<(Self, Attachments)> {
        let (_, letters) =
            link.split_once(LINK_MARK).ok_or_else(|| error!("the link holds no project"))?;
        ensure!(
            letters.len() as u64 <= LINK_EXPANSION,
            "the link is past the limit of {}",
            byte_size(LINK_EXPANSION)
        );
        let letters: String = letters.replace("%20", "").split_whitespace().collect();
        let packed =
            BASE64_URL_SAFE_NO_PAD.decode(letters.trim_end_matches(['.', ',', ';', ')', '>', '=']));
        let packed = packed.map_err(|_| {
            error!("this is not a whole link to a project")
                .with_hint("it may have been cut short or changed")
        })?;
        Self::unpack(&packed, "link to a project", LINK_EXPANSION)
    }
}
