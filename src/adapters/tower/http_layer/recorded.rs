//! The bytes of a request's body that have been sent so far.

use std::vec::Vec;

use bytes::Bytes;

/// A piece of a body can be a slice of a much larger buffer, such as a server's read buffer, and
/// keeps all of that alive. So pieces are copied, but for a body that is sent in one piece, once.
#[derive(Default)]
pub(super) enum Recorded {
    #[default]
    Nothing,
    OnePiece(Bytes),
    Copied(Vec<u8>),
}

impl Recorded {
    pub(super) fn push(&mut self, piece: &Bytes) {
        if let Self::Nothing = self {
            *self = Self::OnePiece(piece.clone());
            return;
        }
        self.detach();
        if let Self::Copied(copy) = self {
            copy.extend_from_slice(piece);
        }
    }

    /// Lets go of the buffer that a piece came from.
    pub(super) fn detach(&mut self) {
        if let Self::OnePiece(piece) = self {
            *self = Self::Copied(piece.to_vec());
        }
    }

    pub(super) fn to_bytes(&self) -> Bytes {
        match self {
            Self::Nothing => Bytes::new(),
            Self::OnePiece(piece) => piece.clone(),
            Self::Copied(copy) => Bytes::copy_from_slice(copy),
        }
    }
}
