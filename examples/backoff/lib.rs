//! Empty. `cargo package` at the root also packs this package, and refuses one with no library.
