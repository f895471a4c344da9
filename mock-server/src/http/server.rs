//! Runs on threads of its own, so that any test can start a server and drop it.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use std::{io, thread};

use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime;
use tokio::sync::oneshot;

use super::api::ModelEndpoint;
use super::guard::Guard;
use super::{Mock, Observer, Stats, connection, control, tls};
use crate::service::{DeploymentSettings, SettingsError};

pub const FASTEST_SPEED: f64 = 1000.0;
/// How long [`RunningServer::stop`] lets replies in progress go on.
const GRACE: Duration = Duration::from_secs(1);
/// A burst opens thousands of connections at once. The system lowers this to its own limit.
const BACKLOG: u32 = 65_535;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error("a server needs at least one deployment")]
    NoDeployments,
    #[error("the speed is {0}; it must be from 0.001 to {FASTEST_SPEED}")]
    Speed(f64),
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("cannot make a certificate: {0}")]
    Certificate(String),
    #[error("cannot start the server's threads: {0}")]
    Threads(#[from] io::Error),
}

/// A server that has yet to start.
#[must_use]
pub struct Server {
    deployments: Vec<DeploymentSettings>,
    address: SocketAddr,
    seed: u64,
    speed: f64,
    threads: usize,
    any_name: bool,
    api_key: Option<String>,
    control_key: Option<String>,
    tls_names: Option<Vec<String>>,
    observer: Option<Arc<dyn Observer>>,
    page: Option<String>,
}

impl Server {
    pub fn new(deployments: impl IntoIterator<Item = DeploymentSettings>) -> Self {
        Self {
            deployments: deployments.into_iter().collect(),
            address: (Ipv4Addr::LOCALHOST, 0).into(),
            seed: 1,
            speed: 1.0,
            threads: 1,
            any_name: false,
            api_key: None,
            control_key: None,
            tls_names: None,
            observer: None,
            page: None,
        }
    }

    /// Default: a free port of 127.0.0.1.
    pub fn address(self, address: SocketAddr) -> Self {
        Self { address, ..self }
    }

    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Runs windows, hints, latency and faults this many times faster.
    pub fn speed(self, speed: f64) -> Self {
        Self { speed, ..self }
    }

    /// Default: one.
    pub fn threads(self, threads: NonZeroUsize) -> Self {
        Self { threads: threads.get(), ..self }
    }

    /// Sends a request for an unknown deployment to the first one, in place of a 404.
    pub fn any_deployment_name(self) -> Self {
        Self { any_name: true, ..self }
    }

    /// The only key accepted. Default: any.
    pub fn api_key(self, key: impl Into<String>) -> Self {
        Self { api_key: Some(key.into()), ..self }
    }

    /// The key that control routes need. Default: none on loopback, else the API key.
    pub fn control_key(self, key: impl Into<String>) -> Self {
        Self { control_key: Some(key.into()), ..self }
    }

    /// Serves HTTPS with a new certificate for loopback, the bound address and these host names.
    pub fn tls(self, other_names: impl IntoIterator<Item = String>) -> Self {
        Self { tls_names: Some(other_names.into_iter().collect()), ..self }
    }

    pub fn observer(self, observer: Arc<dyn Observer>) -> Self {
        Self { observer: Some(observer), ..self }
    }

    /// HTML to serve at `/`, which is guarded like the control routes.
    pub fn page(self, html: String) -> Self {
        Self { page: Some(html), ..self }
    }

    /// Returns once the port accepts connections.
    pub fn start(self) -> Result<RunningServer, StartError> {
        if self.deployments.is_empty() {
            return Err(StartError::NoDeployments);
        }
        if !(1.0 / FASTEST_SPEED..=FASTEST_SPEED).contains(&self.speed) {
            return Err(StartError::Speed(self.speed));
        }
        let mock = Mock::new(self.deployments, self.seed, self.speed)?;
        let identity = self.tls_names.map(|names| tls::identity(self.address.ip(), names));
        let (acceptor, certificate_pem) = identity
            .transpose()
            .map_err(|error| StartError::Certificate(error.to_string()))?
            .unzip();

        let on_loopback = self.address.ip().is_loopback();
        let key = self.control_key.or(self.api_key.clone().filter(|_| !on_loopback));
        let guard = Guard { on_loopback, key };
        let pages = control::routes(mock.clone(), self.page, guard, self.api_key.clone());
        let front = ModelEndpoint::new(mock.clone(), self.api_key, self.any_name, self.observer);

        let mut builder = match self.threads {
            1 => runtime::Builder::new_current_thread(),
            _ => runtime::Builder::new_multi_thread(),
        };
        let runtime = builder.worker_threads(self.threads).enable_all().build()?;
        let bound = {
            let _context = runtime.enter();
            listen(self.address)
        };
        let (listener, address) = match bound {
            Ok(bound) => bound,
            Err(cause) => {
                // A plain drop would panic inside a caller's own runtime.
                runtime.shutdown_background();
                return Err(StartError::Listen { address: self.address, cause });
            }
        };
        runtime.spawn(connection::accept(listener, acceptor, front, pages));
        runtime.spawn(mock.clone().keep_current());
        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new()
            .name("mock".into())
            .spawn(move || _ = runtime.block_on(stopped))?;
        Ok(RunningServer { address, certificate_pem, mock, running: Some((stop, thread)) })
    }
}

fn listen(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this option would let two servers share a port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    let address = socket.local_addr()?;
    Ok((socket.listen(BACKLOG)?, address))
}

/// Dropping it closes the port and every connection.
#[must_use = "the server stops when this is dropped"]
pub struct RunningServer {
    address: SocketAddr,
    certificate_pem: Option<String>,
    mock: Mock,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl RunningServer {
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn scheme(&self) -> &'static str {
        if self.certificate_pem.is_some() { "https" } else { "http" }
    }

    /// The endpoint for a client on this machine, such as `http://127.0.0.1:8429`.
    pub fn url(&self) -> String {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(match address {
                SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
                SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
            });
        }
        format!("{}://{address}", self.scheme())
    }

    /// What clients must trust, when it serves HTTPS.
    pub fn certificate_pem(&self) -> Option<&str> {
        self.certificate_pem.as_deref()
    }

    pub fn mock(&self) -> &Mock {
        &self.mock
    }

    /// Gives replies in progress a second to end, stops, and returns the last counts.
    pub fn stop(self) -> Stats {
        let asked = Instant::now();
        while self.mock.in_flight() > 0 && asked.elapsed() < GRACE {
            thread::sleep(Duration::from_millis(10));
        }
        self.mock.stats()
    }
}

impl Drop for RunningServer {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}
