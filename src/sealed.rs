//! Keeps the traits in [`parts`](crate::parts) from being implemented elsewhere.

pub trait Sealed {}

impl Sealed for () {}
impl<A, B> Sealed for (A, B) {}
impl<X> Sealed for Option<X> {}
