//! A first `.mon` file for a log.
