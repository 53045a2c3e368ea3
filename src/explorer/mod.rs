//! Every run of a model.
