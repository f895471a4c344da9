//! One type for TPM, PTU and both, so that ways of buying can be listed together.

use std::fmt;

use serde::{Deserialize, Serialize};
use throttlelab_core::units::grouped;

/// A purchase: `tpm` with `rpm`, `ptu`, or for PTU with spillover all three. A pool's is its sum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ptu: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tpm: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rpm: Option<u64>,
}

impl Size {
    /// PTU if there are any, else TPM: the number to plot or compare.
    pub fn amount(self) -> u64 {
        self.ptu.or(self.tpm).unwrap_or(0)
    }
}

/// `450K TPM`, `110 PTU` or `50 PTU + 120K TPM`.
impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let ptu = self.ptu.map(|ptu| format!("{} PTU", grouped(ptu)));
        let tpm = self.tpm.map(|tpm| match tpm % 1000 {
            0 if tpm > 0 => format!("{}K TPM", grouped(tpm / 1000)),
            _ => format!("{} TPM", grouped(tpm)),
        });
        f.pad(&ptu.into_iter().chain(tpm).collect::<Vec<_>>().join(" + "))
    }
}
