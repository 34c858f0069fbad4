//! A private nginx on loopback, which stops when it is dropped.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command};
use std::time::Duration;
use std::{fs, io, thread};

use tempfile::TempDir;

pub enum Backend {
    /// nginx itself answers, with this status.
    Status(u16),
    At(SocketAddr),
}

pub struct Nginx {
    folder: TempDir,
    port: u16,
    process: Option<Child>,
}

impl Nginx {
    /// Requests pass the directives in `location`, and then go to each of `backends` in turn. Only
    /// `/health` does not: nginx answers it at once, and does not log it.
    pub fn new(location: &str, backends: &[Backend]) -> io::Result<Self> {
        let (folder, port) =
            (TempDir::new()?, TcpListener::bind("127.0.0.1:0")?.local_addr()?.port());
        let (mut servers, mut upstream) = (String::new(), String::new());
        for (index, backend) in backends.iter().enumerate() {
            let status = match backend {
                Backend::Status(status) => status,
                Backend::At(address) => {
                    upstream += &format!("server {address};");
                    continue;
                }
            };
            let socket = format!("unix:{}/{index}.socket", folder.path().display());
            servers += &format!("server {{ listen {socket} backlog=4096; return {status}; }}\n");
            upstream += &format!("server {socket} max_fails=0;");
        }
        let configuration = format!(
            "daemon off; master_process off; pid nginx.pid; error_log error.log crit;
             events {{ worker_connections 16384; }}
             http {{
                 client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
                 uwsgi_temp_path uwsgi; scgi_temp_path scgi;
                 access_log off; log_format path $request_uri;
                 limit_req_zone $server_port zone=fifty:1m rate=50r/s;
                 upstream backends {{ {upstream} }}
                 {servers}
                 server {{
                     listen 127.0.0.1:{port} backlog=4096;
                     access_log access.log path;
                     location = /health {{ access_log off; return 200; }}
                     location / {{ {location} proxy_pass http://backends; proxy_next_upstream off; }}
                 }}
             }}"
        );
        fs::write(folder.path().join("nginx.conf"), configuration)?;
        Ok(Self { folder, port, process: None })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/", self.port)
    }

    pub fn start(&mut self) -> io::Result<()> {
        for entry in fs::read_dir(self.folder.path())? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "socket") {
                fs::remove_file(path)?;
            }
        }
        let mut command = Command::new("nginx");
        command.arg("-p").arg(self.folder.path()).args(["-e", "stderr", "-c", "nginx.conf"]);
        let explain = |error| io::Error::other(format!("cannot run `nginx`: {error}"));
        let process = self.process.insert(command.spawn().map_err(explain)?);
        while TcpStream::connect(("127.0.0.1", self.port)).is_err() {
            if let Some(status) = process.try_wait()? {
                return Err(io::Error::other(format!("nginx ended with {status}")));
            }
            thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }

    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            // Both fail only if it has ended already.
            let _ = (process.kill(), process.wait());
        }
    }

    /// The path of each request that it has seen.
    pub fn requests(&self) -> io::Result<Vec<String>> {
        let log = fs::read_to_string(self.folder.path().join("access.log"))?;
        Ok(log.lines().map(String::from).collect())
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        self.stop();
    }
}
