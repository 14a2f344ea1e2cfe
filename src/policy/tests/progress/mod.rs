//! Signs of progress, and `NoProgress`.

mod early;
mod hangs;
mod helper_containers;
mod progress_bars;
mod silence;

use super::*;
