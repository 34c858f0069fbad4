//! The values of the `backoff` key.

use super::value::Parsed;
use super::{DELAY, FACTOR, INITIAL, MAX, STEP};
use crate::delay::backoff::Backoff;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    Constant,
    Linear,
    Exponential,
    Fibonacci,
    /// Only the policy that a file is read over can have this.
    Table,
}

impl Shape {
    pub(super) fn of(backoff: &Backoff) -> Self {
        match backoff {
            Backoff::Constant(_) => Self::Constant,
            Backoff::Linear { .. } => Self::Linear,
            Backoff::Exponential { .. } => Self::Exponential,
            Backoff::Fibonacci { .. } => Self::Fibonacci,
            Backoff::Table(_) => Self::Table,
        }
    }

    pub(super) fn parse(text: &str) -> Parsed<Self> {
        let mut shapes =
            [Self::Constant, Self::Linear, Self::Exponential, Self::Fibonacci].into_iter();
        let shape = shapes.find(|shape| shape.name() == text);
        shape.ok_or("is not \"constant\", \"linear\", \"exponential\" or \"fibonacci\"".into())
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Constant => "constant",
            Self::Linear => "linear",
            Self::Exponential => "exponential",
            Self::Fibonacci => "fibonacci",
            Self::Table => "table",
        }
    }

    pub(super) fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Constant => &[DELAY],
            Self::Linear => &[INITIAL, STEP, MAX],
            Self::Exponential => &[INITIAL, FACTOR, MAX],
            Self::Fibonacci => &[INITIAL, MAX],
            Self::Table => &[],
        }
    }
}
