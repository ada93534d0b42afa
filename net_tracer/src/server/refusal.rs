//! The errors with which a server refuses what a client has sent.

use std::fmt::Display;
use tonic::Status;

pub type Checked<T = ()> = Result<T, Status>;

pub fn corrupt(reason: impl Display) -> Status {
    Status::invalid_argument(format!("the scene is corrupt: {reason}"))
}

pub fn ensure(condition: bool, reason: &str) -> Checked {
    if condition { Ok(()) } else { Err(corrupt(reason)) }
}
