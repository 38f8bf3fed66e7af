//! The playground, as the command carries it, and `view`, which serves it.

use crate::context::Context;
use std::hash::{BuildHasher, RandomState};
use std::io::{IsTerminal, Read};
use tilescope::{Result, error};
use tiny_http::{HTTPVersion, Header, Request, Response, Server};

/// A release build holds what `cargo xtask dist` had made by then. A debug build reads it from there.
#[derive(rust_embed::Embed)]
#[folder = "../../dist"]
#[allow_missing = true]
struct Site;

/// The page for `--html` to fill in.
pub fn template() -> Result<String> {
    let file = Site::get("standalone.html").ok_or_else(|| {
        error!("this build of the command does not hold the playground")
            .with_hint("install it with `cargo xtask install`; or write a --project, and drop that on the page")
    })?;
    Ok(String::from_utf8_lossy(&file.data).into())
}

/// Serves until it is interrupted. Other users and other sites can reach the port too, so every
/// address starts with a secret.
pub fn serve(project: &[u8], port: u16, context: &mut Context) -> Result<()> {
    let server = Server::http(("127.0.0.1", port))
        .map_err(|fault| error!("port {port} cannot be used: {fault}"))?;
    let keys = RandomState::new();
    let root = format!("/{:016x}{:016x}/", keys.hash_one(0), keys.hash_one(1));
    let address = format!("http://{}{root}#served", server.server_addr());
    context.print(&[format!("view      {address}"), "          Ctrl+C stops serving it".into()]);
    if std::io::stdout().is_terminal() {
        // With no browser at hand, the address has been printed.
        _ = open::that_detached(&address);
    }
    // A browser that hangs up is no reason to stop.
    server.incoming_requests().for_each(|request| _ = respond(request, &root, project));
    Ok(())
}

fn respond(request: Request, root: &str, project: &[u8]) -> std::io::Result<()> {
    let Some(path) = request.url().split('?').next().and_then(|path| path.strip_prefix(root))
    else {
        return close_with(request, Response::empty(404));
    };
    if path == "served.tilescope" {
        let length = Some(project.len());
        return close_with(request, Response::new(200.into(), Vec::new(), project, length, None));
    }
    let index = if path.is_empty() || path.ends_with('/') { "index.html" } else { "" };
    let listed = Site::iter().find(|name| *name == format!("{path}{index}"));
    let Some(file) = listed.and_then(|name| Site::get(&name)) else {
        return close_with(request, Response::empty(404));
    };
    let mut response = Response::from_data(&file.data[..]);
    if let Ok(kind) = Header::from_bytes("Content-Type", file.metadata.mimetype()) {
        response.add_header(kind);
    }
    close_with(request, response)
}

/// tiny_http can leave a new connection waiting behind one that is kept alive. HTTP/1.0 keeps none.
fn close_with(request: Request, response: Response<impl Read>) -> std::io::Result<()> {
    let mut writer = request.into_writer();
    response.raw_print(&mut writer, HTTPVersion(1, 0), &[], false, None)?;
    writer.flush()
}
