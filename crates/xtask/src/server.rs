//! A file server for this machine alone.

use anyhow::{Result, anyhow};
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::thread::{self, JoinHandle};
use tiny_http::{HTTPVersion, Header, Request, Response};

pub struct Server {
    pub address: String,
    thread: JoinHandle<()>,
}

impl Server {
    pub fn wait(self) -> Result<()> {
        self.thread.join().map_err(|_| anyhow!("the server stopped"))
    }
}

/// What a browser asks for before it lets workers share memory.
const ISOLATION: [(&str, &str); 2] = [
    ("Cross-Origin-Opener-Policy", "same-origin"),
    ("Cross-Origin-Embedder-Policy", "require-corp"),
];

/// Serves each folder under its path. Port 0 picks a free one.
pub fn start(port: u16, folders: Vec<(&'static str, PathBuf)>, isolates: bool) -> Result<Server> {
    let listener = tiny_http::Server::http(("127.0.0.1", port))
        .map_err(|fault| anyhow!("port {port} cannot be used: {fault}; try --port"))?;
    let address = format!("http://{}", listener.server_addr());
    // A browser that hangs up is no reason to stop.
    let thread = thread::spawn(move || {
        listener.incoming_requests().for_each(|request| drop(respond(request, &folders, isolates)))
    });
    Ok(Server { address, thread })
}

fn respond(request: Request, folders: &[(&str, PathBuf)], isolates: bool) -> std::io::Result<()> {
    let url = request.url().split('?').next().unwrap_or("");
    let path = folders.iter().find_map(|(prefix, folder)| {
        let parts = url.strip_prefix(prefix)?.split('/');
        let path = parts
            .filter(|part| *part != ".." && !part.contains(['\\', ':']))
            .fold(folder.clone(), |path, part| path.join(part));
        Some(if path.is_dir() { path.join("index.html") } else { path })
    });
    let Some((file, path)) = path.and_then(|path| Some((File::open(&path).ok()?, path))) else {
        return close_with(request, Response::empty(404));
    };
    let mut response = Response::from_file(file);
    let kind = mime_guess::from_path(path).first_or_octet_stream();
    let usual = [
        ("Content-Type", kind.as_ref()),
        ("Cache-Control", "no-cache"),
        ("Access-Control-Allow-Origin", "*"),
    ];
    for (name, value) in usual.into_iter().chain(ISOLATION.into_iter().filter(|_| isolates)) {
        Header::from_bytes(name, value).into_iter().for_each(|header| response.add_header(header));
    }
    close_with(request, response)
}

/// tiny_http can leave a new connection waiting behind one that is kept alive. HTTP/1.0 keeps none.
fn close_with(request: Request, response: Response<impl Read>) -> std::io::Result<()> {
    let mut writer = request.into_writer();
    response.raw_print(&mut writer, HTTPVersion(1, 0), &[], false, None)?;
    writer.flush()
}
