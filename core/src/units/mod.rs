//! Values that users write in settings. Each checks itself as it is read and names the fix.

mod bounded;
mod rate;
mod setting;
mod share;
mod time;

pub(crate) use bounded::difference;
pub use bounded::{Count, Events, Factor, Rpm, Tpm, grouped};
pub use rate::Rate;
pub use setting::Setting;
pub use share::Share;
pub use time::Time;
