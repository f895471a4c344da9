//! The mock crate through its public interface.

mod http;

mod service;
