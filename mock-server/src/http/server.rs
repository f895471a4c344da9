//! Starts the mock, so that any test can start a server and drop it.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use hyper_util::service::TowerToHyperService;
use throttlelab_front::guard::Guard;
use throttlelab_front::{ListenError, ListenSettings, Listening};

use super::api::ModelEndpoint;
use super::mock::Watch;
use super::site::MockSite;
use super::{Mock, Observer, Stats, control};
use crate::service::{DeploymentSettings, SettingsError};

pub const FASTEST_SPEED: f64 = 1000.0;
/// How long [`RunningServer::stop`] lets replies in progress go on.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error("a server needs at least one deployment")]
    NoDeployments,
    #[error("the speed is {0}; it must be from 0.001 to {FASTEST_SPEED}")]
    Speed(f64),
    #[error(transparent)]
    Listen(#[from] ListenError),
}

/// A server that has yet to start.
#[must_use]
pub struct Server {
    deployments: Vec<DeploymentSettings>,
    listen: ListenSettings,
    seed: u64,
    speed: f64,
    any_name: bool,
    api_key: Option<String>,
    control_key: Option<String>,
    tool_calls: Option<u64>,
    watch: Watch,
    page: Option<String>,
}

impl Server {
    pub fn new(deployments: impl IntoIterator<Item = DeploymentSettings>) -> Self {
        Self {
            deployments: deployments.into_iter().collect(),
            listen: ListenSettings::default(),
            seed: 1,
            speed: 1.0,
            any_name: false,
            api_key: None,
            control_key: None,
            tool_calls: None,
            watch: Watch::default(),
            page: None,
        }
    }

    /// Default: a free port of 127.0.0.1.
    pub fn address(self, address: SocketAddr) -> Self {
        Self { listen: ListenSettings { address, ..self.listen }, ..self }
    }

    /// The address, threads and TLS at once.
    pub fn listen(self, listen: ListenSettings) -> Self {
        Self { listen, ..self }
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
        Self { listen: ListenSettings { threads, ..self.listen }, ..self }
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
        let tls_names = Some(other_names.into_iter().collect());
        Self { listen: ListenSettings { tls_names, ..self.listen }, ..self }
    }

    pub fn observer(self, observer: Arc<dyn Observer>) -> Self {
        Self { watch: Watch { observer: Some(observer), ..self.watch }, ..self }
    }

    /// Keeps this many of the latest calls, with their bodies, for [`Mock::requests`].
    pub fn log_requests(self, most: usize) -> Self {
        Self { watch: Watch { most_logged: Some(most), ..self.watch }, ..self }
    }

    /// How many of the tools on offer the model calls before it answers the user.
    pub fn tool_calls(self, calls: u64) -> Self {
        Self { tool_calls: Some(calls), ..self }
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
        let mock = Mock::new(self.deployments, self.seed, self.speed, self.watch)?;
        let guard = Guard::new(self.listen.address.ip(), self.control_key, self.api_key.as_deref());
        let pages = control::routes(mock.clone(), self.page, guard, self.api_key.clone());
        let models = ModelEndpoint::new(mock.clone(), self.api_key, self.any_name, self.tool_calls);
        let (listening, _) = self.listen.start(|| {
            tokio::spawn(mock.clone().keep_current());
            Arc::new(MockSite { models, pages: TowerToHyperService::new(pages) })
        })?;
        Ok(RunningServer { listening, mock })
    }
}

/// Dropping it closes the port and every connection.
#[must_use = "the server stops when this is dropped"]
#[derive(derive_more::Deref)]
pub struct RunningServer {
    /// Has its `address`, `url` and `certificate_pem`.
    #[deref]
    listening: Listening,
    mock: Mock,
}

impl RunningServer {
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
