//! The scenarios in `scenarios/` are built in, so that `demo` and `init` work from the binary
//! alone.

use throttlelab_core::problem::unknown;

use super::Source;

pub const STARTER: &str = "starter";

#[derive(Debug)]
pub struct Bundled {
    pub name: &'static str,
    pub text: &'static str,
}

macro_rules! bundle {
    ($($name:literal,)+) => {
        &[$(Bundled { name: $name, text: include_str!(concat!("../../scenarios/", $name, ".yaml")) },)+]
    };
}

pub static BUNDLED: &[Bundled] = bundle![
    "starter",
    "demo",
    "burst-window",
    "ramp-to-limit",
    "oversized-cap",
    "retry-storm",
    "thundering-herd",
    "ptu-spillover",
    "capacity-incident",
    "temporary-reduction",
    "seconds-as-ms",
    "noisy-neighbour",
    "regional-failover",
    "azure-openai-benchmark",
    "estate",
];

static ESTATE_LOG: Bundled = Bundled {
    name: "estate-gateway-log.csv",
    text: include_str!("../../scenarios/estate-gateway-log.csv"),
};

impl Bundled {
    /// The file's first line, which is a comment.
    pub fn about(&self) -> &'static str {
        self.text.lines().next().unwrap_or_default().trim_start_matches("# ")
    }

    /// The file that must lie beside it.
    pub fn trace(&self) -> Option<&'static Self> {
        self.text.contains(ESTATE_LOG.name).then_some(&ESTATE_LOG)
    }

    pub fn source(&self) -> Source {
        Source::from_text(self.name, self.text)
    }
}

pub fn find(name: &str) -> Result<&'static Bundled, String> {
    let names = BUNDLED.iter().map(|bundled| bundled.name);
    BUNDLED.iter().find(|it| it.name == name).ok_or_else(|| unknown("scenario", name, names))
}
