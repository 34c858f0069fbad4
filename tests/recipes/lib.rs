//! The manual's recipes and the examples that have logic of their own, against peers that always
//! fail, that go silent, and that make a little progress and then fail. Each must end, wait between its
//! attempts, and give the true reason, unless its page says why it goes on.

#![cfg(all(test, feature = "all"))]

/// A module that holds the code of that name from `build.rs`, and then its tests.
macro_rules! recipe {
    ($module:ident, $name:literal, $($test:item)*) => {
        #[allow(dead_code, reason = "an example's `main`, and what only that uses")]
        mod $module {
            include!(concat!(env!("OUT_DIR"), "/", $name, ".rs"));
            use crate::cases::*;
            $($test)*
        }
    };
}

#[macro_use(apply)]
extern crate macro_rules_attribute;

#[macro_use]
#[path = "../support/socket_test.rs"]
mod socket_test;

mod cases;
mod clients;
mod download;
mod file_server;
mod operations;
mod peer;
