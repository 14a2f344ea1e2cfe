//! Talking to the API server.

mod discovery;
mod leader;
mod objects;
mod transport;

pub use discovery::Served;
pub use leader::{Election, Leadership};
pub use objects::Patch;
pub use transport::{Api, Error};

use crate::api::Time;

pub fn now() -> Time {
    Time(jiff::Timestamp::now().as_second())
}

/// How long it is until a time on the wall clock.
pub fn until(time: Time) -> std::time::Duration {
    let millis = time.0.saturating_mul(1000).saturating_sub(jiff::Timestamp::now().as_millisecond());
    std::time::Duration::from_millis(millis.clamp(0, 86_400_000).unsigned_abs())
}
