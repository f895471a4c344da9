//! Values that users write in settings. Each checks itself as it is read and names the fix.

mod bounded;
mod rate;
mod setting;
mod time;

pub(crate) use bounded::difference;
pub use bounded::{Count, Events, Factor, Rpm, Share, Tpm, grouped};
pub use rate::Rate;
pub use setting::{Setting, is_default};
pub use time::Time;
