//! Pictures of rules, processes, protocols and traces.
