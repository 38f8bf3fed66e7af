//! Makes a project of a job, and hands that to a person: as a file, a link, a page or a server.

use crate::arguments::{Handing, Job};
use crate::context::Context;
use crate::work::Work;
use crate::{files, site, writing};
use std::io::Cursor;
use std::path::Path;
use tilescope::project::{
    Attachments, BARE_CONTENTS, Feed, Project, Stored, VERSION, WHOLE_CONTENTS, is_cpp, is_header,
};
use tilescope::{Diagnostic, Inputs, Refusal, Result, Session};
use tilescope_formats::{decode_text, npz};

/// A browser's tab takes 768 MiB of files in all.
const MOST_WEIGHT_BYTES: u64 = 700 << 20;
const INPUTS_NAME: &str = "inputs.npz";

pub struct Handover {
    project: Project,
    files: Attachments,
}

/// The page opens such a project with its usual view.
fn stored(project: Project) -> Stored<serde_json::Map<String, serde_json::Value>> {
    Stored { version: VERSION, project, view: Default::default() }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

impl Handover {
    pub fn new(job: &Job, work: &Work, context: &mut Context) -> Result<Self> {
        let (project, files) = work.project.clone().unwrap_or_default();
        let mut own = Self { project, files };
        if work.project.is_none() {
            own.project.text = files::model_text(&context.reader, &job.model, &context.text)?;
            own.project.flags = job.preprocessing.flags();
            own.attach_weights(&job.model, context)?;
        }
        let settings = &mut own.project.settings;
        *settings = work.settings.clone();
        settings.ipus = work.options.target.ipus();
        settings.shards = work.options.shards;
        settings.dims = work.options.dims.clone();
        settings.choices = work.options.choices.clone();
        own.attach_code(job, context)?;
        if !job.inputs.is_empty() || !job.input.is_empty() {
            own.attach_inputs(&work.inputs)?;
        }
        Ok(own)
    }

    fn attach(&mut self, name: String, bytes: Vec<u8>) {
        self.project.files.insert(name.clone(), name.clone());
        self.files.insert(name, bytes.into());
    }

    /// Those that the model's reader has opened, and so has found to lie beside it.
    fn attach_weights(&mut self, model: &Path, context: &mut Context) -> Result<()> {
        let opened = context.reader.paths();
        let named =
            self.project.absent_files().into_iter().map(|name| (model.with_file_name(&name), name));
        let present: Vec<_> = named.filter(|(path, _)| opened.contains(path)).collect();
        let bytes: u64 =
            present.iter().filter_map(|(path, _)| Some(path.metadata().ok()?.len())).sum();
        if bytes > MOST_WEIGHT_BYTES {
            let warning = "the weights are too large for a browser, so the page gets only the plan";
            context.warnings.push(Diagnostic::warning(warning));
            return Ok(());
        }
        for (path, name) in present {
            self.attach(name, context.reader.read(&path)?);
        }
        Ok(())
    }

    fn attach_code(&mut self, job: &Job, context: &Context) -> Result<()> {
        let headers = context.reader.paths().into_iter().filter(|path| is_header(&file_name(path)));
        for path in headers.filter(|path| !job.codelets.contains(path)) {
            self.attach(file_name(&path), decode_text(&context.reader.read(&path)?).into());
        }
        for path in &job.codelets {
            let text = decode_text(&context.reader.read(path)?);
            match file_name(path) {
                _ if self.project.codelets.is_empty() => self.project.codelets = text,
                name if is_cpp(&name) => self.attach(name, text.into()),
                name => self.attach(name + ".cpp", text.into()),
            }
        }
        Ok(())
    }

    fn attach_inputs(&mut self, inputs: &Inputs) -> Result<()> {
        let mut bytes = Cursor::new(Vec::new());
        npz::write(&Vec::from_iter(inputs.clone()), &mut bytes).map_err(Diagnostic::error)?;
        self.attach(INPUTS_NAME.into(), bytes.into_inner());
        let feeds = inputs.keys().map(|name| (name.clone(), Feed::File(INPUTS_NAME.into())));
        self.project.inputs = feeds.collect();
        Ok(())
    }

    /// Writes what the flags ask for. `session` was planned for `inputs`.
    pub fn write(
        &self,
        to: &Handing,
        session: &Session,
        inputs: &Inputs,
        context: &mut Context,
    ) -> Result<()> {
        if let Some(path) = &to.project {
            let packed = stored(self.project.clone()).to_file(&self.files)?;
            writing::write(path, |file| file.write_all(&packed))?;
            context.print(&[format!("project   {}", path.display())]);
        }
        if to.html.is_none() && to.link.is_none() {
            return Ok(());
        }
        let (shared, contents) = match to.with_values {
            true => (self.project.clone(), WHOLE_CONTENTS),
            false => (self.project.bare(inputs, &session.compiled().graph)?, BARE_CONTENTS),
        };
        let shared = stored(shared);
        if let Some(path) = &to.html {
            let page = shared.to_page(&self.files, &site::template()?, contents)?;
            writing::write(path, |file| file.write_all(page.as_bytes()))?;
            context.print(&[format!("page      {}", path.display())]);
        }
        if let Some(site) = &to.link {
            let fragment = shared
                .to_link(&self.files)
                .map_err(|fault| fault.with_hint("send a --project or an --html file"))?;
            context.print(&[format!("link      {site}{fragment}")]);
        }
        context.print(&[format!("          {contents}")]);
        Ok(())
    }
}

pub fn view(job: &Job, port: u16, work: Work, context: &mut Context) -> Result<(), Refusal> {
    site::template()?;
    let Handover { project, files } = Handover::new(job, &work, context)?;
    drop(work);
    let packed = stored(project).to_file(&files)?;
    drop(files);
    let warnings = std::mem::take(&mut context.warnings);
    crate::terminal::print_diagnostics(warnings.iter(), &context.path, &context.text);
    Ok(site::serve(&packed, port, context)?)
}
